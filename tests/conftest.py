import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def standard_sets():
    """The folder of the standard data sets."""
    if not os.environ.get("MTREG_DATA"):
        pytest.skip("set MTREG_DATA to the folder of the standard data sets")
    return Path(os.environ["MTREG_DATA"])


@pytest.fixture(scope="session")
def real_files(standard_sets):
    """The folder of files as people hold them, which lies beside the standard sets."""
    folder = standard_sets.parent / "files"
    if not folder.is_dir():
        pytest.skip("there is no folder 'files' beside $MTREG_DATA")
    return folder


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on the PATH: install Debian's package 'chromium'")
    sync_api = pytest.importorskip("playwright.sync_api")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
