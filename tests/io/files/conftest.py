import itertools

import pytest

from mtreg.io.files import decoding


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes as a new file, and returns its path."""
    numbers = itertools.count()

    def save(contents, suffix=".csv", encoding="utf-8"):
        path = tmp_path / f"table{next(numbers)}{suffix}"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode(encoding))
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few hundred lines span many blocks."""
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1500)
