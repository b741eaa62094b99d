"""Every public name has an example in its docstring, which runs, and a place in the reference."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import mtreg

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (mtreg, mtreg.models, mtreg.metrics)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_its_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Examples\n--------\n>>> " in inspect.cleandoc(PUBLIC[name].__doc__)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for examples in doctest.DocTestFinder().find(PUBLIC[name], name):
        assert not runner.run(examples).failed


def test_the_reference_lists_every_public_name():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^::: (\S+)", page, re.MULTILINE))
    assert all({name, name.rpartition(".")[0]} & listed for name in PUBLIC)
