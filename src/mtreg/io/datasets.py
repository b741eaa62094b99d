"""The 18 standard data sets, downloaded on first use, and a demo that ships with the package."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mtreg.base.errors import InputError, suggestion
from mtreg.base.progress import track

PREFIX = "dataset:"
COLLECTION_CREDIT = (
    "The standard sets were collected by Spyromitros-Xioufis, Tsoumakas, Groves and Vlahavas "
    "(Machine Learning, 2016)."
)

_PACKAGED = Path(__file__).with_name("data")
_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Dataset:
    """A table whose last `n_targets` columns are its targets."""

    name: str
    n_rows: int
    n_inputs: int
    n_targets: int
    n_folds: int  # the standard folds are `MulanKFold(n_folds)`
    about: str
    credit: str
    url: str  # empty for the demo, which ships with the package
    sha256: str

    @property
    def file_name(self) -> str:
        return f"{self.name}.arff"


DATASETS = {
    row["name"]: Dataset(**row)
    for row in pl.read_csv((_PACKAGED / "datasets.csv").read_bytes()).iter_rows(named=True)
}
STANDARD_SETS = {name: dataset for name, dataset in DATASETS.items() if dataset.url}


def find_dataset(name: str) -> Dataset:
    """Return the entry for a name such as "enb" or "dataset:enb"."""
    key = name.lower().removeprefix(PREFIX).strip()
    if key not in DATASETS:
        raise InputError(f"There is no data set {key!r}. {suggestion(key, DATASETS)}")
    return DATASETS[key]


def dataset_path(name: str) -> Path:
    """Return a data set's file, from the folder $MTREG_DATA, the cache, or else a download."""
    dataset = find_dataset(name)
    return _own_copy(dataset) or _fetch(dataset)


def is_available(name: str) -> bool:
    """Tell whether the data set is on this machine."""
    dataset = find_dataset(name)
    return _own_copy(dataset) is not None or (cache_folder() / dataset.file_name).is_file()


def cache_folder() -> Path:
    import pooch

    return Path(pooch.os_cache("mtreg"))


def _own_copy(dataset: Dataset) -> Path | None:
    """Return the packaged demo or the set's file in $MTREG_DATA, or None if there is neither.

    A file in $MTREG_DATA is the user's own, so its checksum is not verified.
    """
    if not dataset.url:
        return _PACKAGED / "demo.csv"
    folder = os.environ.get("MTREG_DATA")
    if not folder:
        return None
    path = Path(folder).expanduser() / dataset.file_name
    return path if path.is_file() else None


def _fetch(dataset: Dataset) -> Path:
    """Return the cached file, downloading it unless it is there with the right checksum."""
    import pooch

    def download(url: str, scratch: str, _: object) -> None:
        for address in track([url], f"Downloading {dataset.name}", 1):
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=2**16)(address, scratch, None)

    logger = pooch.get_logger()  # it would print to standard error
    was_disabled, logger.disabled = logger.disabled, True
    try:
        return Path(
            pooch.retrieve(
                dataset.url,
                known_hash=f"sha256:{dataset.sha256}",
                fname=dataset.file_name,
                path=cache_folder(),
                downloader=download,
            )
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {dataset.name}: {_cause(error)}. Try again, or fetch "
            f"{dataset.url} yourself and save it as {cache_folder() / dataset.file_name}, "
            f"or as {dataset.file_name} in a folder that the variable MTREG_DATA names."
        ) from error
    finally:
        logger.disabled = was_disabled


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return "what arrived has the wrong checksum"
    if not hasattr(error, "response"):  # every error of the HTTP client has one
        return f"the cache folder cannot be written ({error.strerror or 'no permission'})"
    if error.response is not None:
        return f"the server answered {error.response.status_code}"
    return "there is no connection, or it was cut off"
