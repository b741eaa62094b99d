"""Linear sums and comparisons of named inputs, read by a parser that can evaluate nothing else."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_EXPRESSION_CHARACTERS, check_search
from mtreg.io.names import find_column
from mtreg.numerics.arrays import Floats

_TOKEN = re.compile(
    r"""(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    | `(?P<quoted>[^`]+)`
    | (?P<name>[^\W\d][\w.]*)
    | (?P<sign><=|>=|==|=<|=>|\*\*|\S)""",
    re.VERBOSE,
)
_SPELLINGS = {"≤": "<=", "=<": "<=", "≥": ">=", "=>": ">=", "==": "=", "−": "-", "×": "*", "·": "*"}
_RELATIONS = ("<=", ">=", "=", "<", ">")
_DEEPEST_BRACKETS = 50
_LARGEST_NUMBER = 1e15


class LinearSum(NamedTuple):
    text: str
    coef: Floats  # one for each input
    constant: float

    def values(self, cells: Floats) -> Floats:
        used = np.flatnonzero(self.coef)  # the other inputs may be empty
        return cells[:, used] @ self.coef[used] + self.constant


class Constraint(NamedTuple):
    """coef · inputs ≤ bound, or < or = it."""

    text: str
    coef: Floats
    relation: str
    bound: float


def parse_sum(text: str, names: Sequence[str], barred: Mapping[str, str]) -> LinearSum:
    """A sum such as "0.11*cement + slag/25". `barred` says why a known name cannot be in one."""
    parser = _Parser(text, names, barred)
    sides, relations = parser.read()
    if relations:
        parser.refuse("is a comparison, not a sum. Give it under where")
    if not sides[0][:-1].any():
        parser.refuse("depends on no input")
    return LinearSum(text, sides[0][:-1], float(sides[0][-1]))


def parse_constraints(
    text: str, names: Sequence[str], barred: Mapping[str, str]
) -> list[Constraint]:
    """The constraint in "a + b <= 2*c", or both in "1 <= a + b <= 2"."""
    parser = _Parser(text, names, barred)
    sides, relations = parser.read()
    if not relations:
        parser.refuse("compares nothing. Add <=, >= or = and a limit")
    constraints = []
    for relation, (left, right) in zip(relations, pairwise(sides), strict=True):
        excess = right - left if ">" in relation else left - right
        if not excess[:-1].any():
            parser.refuse("depends on no input")
        constraints.append(Constraint(text, excess[:-1], relation.replace(">", "<"), -excess[-1]))
    return constraints


class _Token(NamedTuple):
    kind: str  # number, name, sign or end
    text: str


class _Parser:
    """Recursive descent. Each value is an array: a coefficient for each input, then a constant."""

    def __init__(self, text: str, names: Sequence[str], barred: Mapping[str, str]) -> None:
        if not isinstance(text, str):
            raise InputError(f"{text!r} is not text. Write a sum or a constraint in quotes.")
        check_search(len(text), MAX_EXPRESSION_CHARACTERS, "characters in one expression")
        self._text, self._names, self._barred = text, list(names), barred
        self._tokens = [_Token("end", ""), *reversed(_tokens(text, [*names, *barred]))]
        self._depth = 0

    def read(self) -> tuple[list[Floats], list[str]]:
        """The sums of the whole text, and the relations between them."""
        with np.errstate(all="ignore"):
            sides, relations = [self._sum()], []
            while relation := self._take(*_RELATIONS):
                relations.append(relation)
                sides.append(self._sum())
        if self._tokens[-1].kind != "end":
            self._unexpected("+, -, * or a comparison")
        if not (np.abs(sides) < _LARGEST_NUMBER).all():
            self.refuse(f"holds a number beyond {_LARGEST_NUMBER:g}. Use larger units")
        return sides, relations

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"{self._text!r} {reason}.")

    def _sum(self) -> Floats:
        total = self._product()
        while sign := self._take("+", "-"):
            total = total + self._product() if sign == "+" else total - self._product()
        return total

    def _product(self) -> Floats:
        product = self._factor()
        while sign := self._take("*", "/", "^", "**"):
            factor = self._factor()
            is_number = not factor[:-1].any()
            if sign in ("^", "**"):
                self.refuse("is not linear: it has a power. Only sums of multiples are allowed")
            elif sign == "/" and not is_number:
                self.refuse("is not linear: it divides by an input. Write a/b <= 2 as a <= 2*b")
            elif sign == "/" and not factor[-1]:
                self.refuse("divides by zero")
            elif sign == "/":
                product = product / factor[-1]
            elif not is_number and product[:-1].any():
                self.refuse("is not linear: it multiplies one input by another")
            else:
                product = product * factor[-1] if is_number else factor * product[-1]
        return product

    def _factor(self) -> Floats:
        factor = 1.0
        while sign := self._take("+", "-"):
            factor *= -1 if sign == "-" else 1
        if self._take("("):
            return factor * self._bracket()
        kind, text = self._tokens[-1]
        if kind not in ("number", "name"):
            self._unexpected("a number or a name")
        self._tokens.pop()
        value = np.zeros(len(self._names) + 1)
        if kind == "number":
            value[-1] = factor * float(text)
        else:
            value[self._position(text)] = factor
        return value

    def _bracket(self) -> Floats:
        self._depth += 1
        if self._depth > _DEEPEST_BRACKETS:
            self.refuse(f"has brackets more than {_DEEPEST_BRACKETS} deep")
        value = self._sum()
        if not self._take(")"):
            self._unexpected("a closing bracket")
        self._depth -= 1
        return value

    def _position(self, name: str) -> int:
        known = [*self._names, *self._barred]
        if name not in known and self._take("("):
            self.refuse(f"is not linear: it calls {name!r}. Only sums of multiples are allowed")
        try:
            name = find_column(name, known)
        except InputError as error:
            place = "" if name == self._text else f"In {self._text!r}: "
            raise InputError(f"{place}{error}") from None
        if name in self._barred:
            self.refuse(f"uses {name!r}, which {self._barred[name]}")
        return self._names.index(name)

    def _take(self, *signs: str) -> str | None:
        kind, text = self._tokens[-1]
        return self._tokens.pop().text if kind == "sign" and text in signs else None

    def _unexpected(self, wanted: str) -> NoReturn:
        kind, text = self._tokens[-1]
        if kind == "end":
            self.refuse(f"ends where {wanted} should follow")
        self.refuse(
            f"has {text!r} where {wanted} should be. Write sums as 0.5*a + b, with a decimal "
            "point, and odd names in `backticks`"
        )


def _tokens(text: str, names: Sequence[str]) -> list[_Token]:
    # A name of several words needs no backticks. One that could be read as a sum does.
    phrases = [name for name in names if " " in name and not re.search(r"^\W|^\d|[-+*<=>]", name)]
    phrases = sorted((phrase for phrase in phrases if phrase in text), key=len, reverse=True)
    tokens, position = [], 0
    while match := _TOKEN.search(text, position):
        kind, word, position = str(match.lastgroup), match[str(match.lastgroup)], match.end()
        if kind == "name":
            ahead = text[match.start() :]
            word = next((p for p in phrases if re.match(re.escape(p) + r"(?!\w)", ahead)), word)
            position = match.start() + len(word)
        elif kind == "sign":
            word = _SPELLINGS.get(word, word)
        tokens.append(_Token("name" if kind == "quoted" else kind, word))
    return tokens
