"""What a user asks of a search, as it was written: in the user's own names and units."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mtreg.base import limits
from mtreg.base.errors import InputError
from mtreg.base.params import check_choice, check_int, check_real

_MAPPING_EXAMPLES = {
    "spec": "{'strength': (35, None)}",
    "match": "{'viscosity': 300}",
    "vary": "{'water': (0, 10)}",
    "tolerance": "{'water': 2}",
    "levels": "{'viscosity': ['LOW', 'MEDIUM', 'HIGH']}",
    "descriptors": "{'solvent': table}",
}


@dataclass
class Question:
    """The arguments of `suggest` and `next_runs`, which are also the keys of a plan.

    Only their types are checked here. Their names are looked up once the inputs and the targets
    are known. After construction, the texts are lists and the mappings are dicts, even if empty.
    """

    spec: Any = None
    maximize: Any = None
    minimize: Any = None
    match: Any = None
    vary: Any = None
    where: Any = None
    tolerance: Any = None
    candidates: Any = None
    pending: Any = None
    levels: Any = None
    descriptors: Any = None
    explore: bool = False
    n: int = 5
    confidence: float = 0.8
    random_state: Any = None

    def __post_init__(self) -> None:
        for key in ("maximize", "minimize", "where"):
            setattr(self, key, _as_texts(getattr(self, key), key))
        for key in _MAPPING_EXAMPLES:
            setattr(self, key, _as_dict(getattr(self, key), key))
        check_int("n", self.n)
        check_real("confidence", self.confidence, zero=True, high=1)
        check_choice("explore", self.explore, [False, True])
        n_objectives = len(self.maximize) + len(self.minimize) + len(self.match)
        limits.check_search(self.n, limits.MAX_SUGGESTIONS, "rows to suggest")
        limits.check_search(n_objectives, limits.MAX_OBJECTIVES, "objectives")
        limits.check_search(len(self.spec), limits.MAX_LIMITED_TARGETS, "targets with limits")
        limits.check_search(len(self.where), limits.MAX_CONSTRAINTS, "constraints")

    def mentions(self, name: str) -> bool:
        """Tell whether a name occurs as a word in the objectives or the rules."""
        word = re.compile(rf"(?<![\w.']){re.escape(name.strip())}(?![\w.'])", re.IGNORECASE)
        return any(map(word.search, [*self.maximize, *self.minimize, *self.where]))


@contextmanager
def under_key(key: str) -> Iterator[None]:
    """Prefix the message of each `InputError` inside this block with the argument's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {key}: {error}") from None


def _as_texts(given: Any, key: str) -> list[str]:
    if given is None:
        return []
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if isinstance(given, Mapping) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{key} takes a list of texts, not {given!r}.")
    return texts


def _as_dict(given: Any, key: str) -> dict[Any, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{key} must look like {_MAPPING_EXAMPLES[key]}, not {given!r}.")
    return dict(given)
