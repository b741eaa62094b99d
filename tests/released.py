"""What the tests of each release share: its interface, its manual's programs, a model's views."""

import inspect
import json
import re
from functools import reduce
from importlib import import_module

import numpy as np
import typer

import mtreg
from mtreg.cli.app import app


def read_interface(folder):
    return json.loads((folder / "interface.json").read_text(encoding="utf-8"))


def check_name(name, released):
    """Check that the name still exists, and that each call that was valid still is.

    `released` lists each parameter's name, kind and default. It is None for a plain attribute.
    """
    module, path = name.split(":")
    *owners, last = path.split(".")
    owner = reduce(getattr, owners, import_module(module))
    if released is None:
        assert hasattr(owner, last) or last in getattr(owner, "__dataclass_fields__", ())
        return
    now = inspect.signature(getattr(owner, last)).parameters
    for place, (parameter, kind, default) in enumerate(released):
        if kind.startswith("VAR_"):
            continue
        assert parameter in now
        assert default is None or now[parameter].default is not inspect.Parameter.empty
        if kind == "POSITIONAL_OR_KEYWORD":
            assert list(now)[place] == parameter
    old = {parameter for parameter, _, _ in released}
    added = [p for p in now.values() if p.name not in old and not p.kind.name.startswith("VAR_")]
    assert all(p.default is not inspect.Parameter.empty for p in added)


def check_flags_and_methods(interface):
    commands = typer.main.get_command(app).commands
    for name, flags in interface["flags"].items():
        assert set(flags) <= {flag for option in commands[name].params for flag in option.opts}
    assert set(interface["methods"]) <= set(mtreg.model_names())


def views(model, X, known):
    """Return every figure that the model predicts for the rows, as nested lists."""
    prediction = model.predict_distribution(X)
    first = model.target_names_[0]
    middle = float(np.median(prediction.mean[:, 0]))
    found = {
        "mean": prediction.mean,
        "std": prediction.std,
        "noise_std": prediction.noise_std,
        "model_std": prediction.model_std,
        "unusual": prediction.unusual,
        "joint_interval": prediction.interval(0.8),
        "interval": prediction.interval(0.8, joint=False),
        "chance": prediction.probability({first: (middle, None)}),
        "given_first": model.predict(X, known=known.select(first)),
    }
    return {name: np.asarray(values).tolist() for name, values in found.items()}


def manual_pages(folder):
    """Return the text of each page in a release's manual.md, by the page's name.

    Fits of the demo table that would run ten folds run two, which takes a third of the time.
    """
    text = (folder / "manual.md").read_text(encoding="utf-8")
    text = re.sub(r"mtreg fit dataset:demo(?!.*--folds)", r"\g<0> --folds 2", text)
    _, *parts = re.split(r"^## (\S+\.md)$", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))
