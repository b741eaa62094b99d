"""Multi-target regression: predict several numbers at once from one table."""

import lazy_loader

__version__ = "0.3.0"

# __init__.pyi lists the names, so that `mtreg --help` does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
