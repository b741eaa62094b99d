import warnings

from mtreg import DataWarning


def ignoring_warnings():
    return warnings.catch_warnings(action="ignore", category=DataWarning)
