"""Formulas and conditions over named inputs, read by a parser that can evaluate nothing else.

rule       = condition ["if" condition ["else" condition]]
condition  = tests joined by "and" and "or", each perhaps under "not"
test       = sum (relation sum)* | category ("==" | "!=" | "in" | "not in") levels
sum        = numbers, inputs, calls and brackets, joined by + - * / and ^
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mtreg.base.errors import InputError, suggestion
from mtreg.base.limits import MAX_EXPRESSION_CHARACTERS, check_search
from mtreg.design.formulas import FUNCTIONS, RELATIONS, Formula
from mtreg.design.inputs import Input
from mtreg.io.names import find_column, match_column

_TOKEN = re.compile(
    r"""(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    | `(?P<quoted>[^`]+)`
    | (?P<text>'[^']*' | "[^"]*" | ‘[^’]*’ | “[^”]*”)
    | (?P<name>[^\W\d][\w.]*)
    | (?P<sign><=|>=|==|!=|=<|=>|\*\*|\S)""",
    re.VERBOSE,
)
_SPELLINGS = {
    **{"≤": "<=", "=<": "<=", "≥": ">=", "=>": ">=", "==": "=", "≠": "!="},
    **{"−": "-", "×": "*", "·": "*", "**": "^"},
}
_KEYWORDS = ("if", "else", "and", "or", "not", "in")
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_DEEPEST_NESTING = 40
_LARGEST_NUMBER = 1e15


class Clause(NamedTuple):
    """A test that every row must pass, or every row that meets a condition."""

    test: Formula
    condition: Formula | None = None


def parse_formula(text: str, inputs: Sequence[Input], barred: Mapping[str, str]) -> Formula:
    """Read a figure such as "0.11*cement + slag/25". `barred` says why a name cannot be used."""
    parser = _Parser(text, inputs, barred)
    formula = parser.condition()
    parser.finish()
    if formula.is_test:
        parser.refuse("is a comparison, not a sum. Give it under where")
    parser.check_depends_on_input(formula)
    return formula


def parse_rule(text: str, inputs: Sequence[Input], barred: Mapping[str, str]) -> list[Clause]:
    """Read a rule such as "1 <= a + b <= 2 if kind == 'x'", with a clause for each comparison."""
    parser = _Parser(text, inputs, barred)
    clauses = [Clause(parser.condition())]
    if parser.take("if"):
        condition = parser.condition()
        parser.check_is_test(condition)
        clauses = [Clause(clauses[0].test, condition)]
        if parser.take("else"):
            clauses.append(Clause(parser.condition(), Formula("not", (condition,))))
    parser.finish()
    clauses = [Clause(part, condition) for test, condition in clauses for part in _parts(test)]
    for test, _ in clauses:
        parser.check_is_test(test)
        parser.check_depends_on_input(test)
    return clauses


def _parts(test: Formula) -> list[Formula]:
    if test.operation != "and":
        return [test]
    return [part for operand in test.operands for part in _parts(operand)]


class _Token(NamedTuple):
    kind: str  # number, name, text, sign or end
    text: str


class _Parser:
    """A recursive-descent parser, from the operators that bind least to those that bind most."""

    def __init__(self, text: str, inputs: Sequence[Input], barred: Mapping[str, str]) -> None:
        check_search(len(text), MAX_EXPRESSION_CHARACTERS, "characters in one expression")
        self._text, self._inputs, self._barred = text, inputs, barred
        self._names = [one.name for one in inputs]
        self._known = [*self._names, *barred]
        self._tokens = [_Token("end", ""), *reversed(_tokens(text, self._known))]
        self._depth = 0

    def condition(self) -> Formula:
        return self._joined("or", lambda: self._joined("and", self._negation))

    def take(self, *signs: str) -> str | None:
        """Consume and return the next token if it is one of these signs, and else return None."""
        kind, text = self._tokens[-1]
        return self._tokens.pop().text if kind == "sign" and text in signs else None

    def finish(self) -> None:
        if self._tokens[-1].kind != "end":
            self._unexpected("+, -, * or a comparison")

    def check_is_test(self, formula: Formula) -> None:
        is_flag = formula.operation == "input" and self._inputs[formula.value].kind == "flag"
        if not (formula.is_test or is_flag):
            self.refuse("compares nothing. Add <=, >= or = and a limit")

    def check_depends_on_input(self, formula: Formula) -> None:
        if formula.operation in RELATIONS:
            formula = formula.difference()
        linear = formula.linear_form(len(self._inputs))
        if not formula.columns() or (linear is not None and not linear[:-1].any()):
            self.refuse("depends on no input")
        if linear is not None and not (np.abs(linear) < _LARGEST_NUMBER).all():
            self.refuse(f"holds a number beyond {_LARGEST_NUMBER:g}. Use larger units")

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"{self._text!r} {reason}.")

    def _joined(self, word: str, read: Callable[[], Formula]) -> Formula:
        operands = [read()]
        while self.take(word):
            operands.append(read())
        if len(operands) == 1:
            return operands[0]
        for operand in operands:
            self.check_is_test(operand)
        return Formula(word, tuple(operands))

    def _negation(self) -> Formula:
        if not self.take("not"):
            return self._comparison()
        with self._nested():
            operand = self._negation()
        self.check_is_test(operand)
        return Formula("not", (operand,))

    def _comparison(self) -> Formula:
        if (column := self._category_ahead()) is not None:
            return self._category_test(column)
        left, tests = self._sum(), []
        while relation := self.take(*RELATIONS):
            right = self._sum()
            tests.append(Formula(relation, (left, right)))
            left = right
        if len(tests) > 1:
            return Formula("and", tuple(tests))
        return tests[0] if tests else left

    def _category_ahead(self) -> int | None:
        kind, text = self._tokens[-1]
        name = match_column(text, self._known) if kind == "name" else None
        if name in self._names and self._inputs[self._names.index(name)].kind == "category":
            return self._names.index(name)
        return None

    def _category_test(self, column: int) -> Formula:
        self._tokens.pop()
        sign = self.take("=", "!=", "in", "not")
        if sign is None or (sign == "not" and not self.take("in")):
            self._refuse_category(column)
        if sign in ("=", "!="):
            codes = [self._level(column)]
        else:
            if not self.take("(", "["):
                self._unexpected("a list such as ['A', 'B']")
            codes = self._listed(lambda: self._level(column))
        test = Formula("in", (Formula("input", value=column),), tuple(codes))
        return Formula("not", (test,)) if sign in ("!=", "not") else test

    def _level(self, column: int) -> int:
        if self._tokens[-1].kind in ("sign", "end"):
            self._unexpected("a category in quotes")
        try:
            return self._inputs[column].level_code(self._tokens.pop().text)
        except InputError as error:
            raise InputError(f"{self._text!r} cannot be read. {error}") from None

    def _sum(self) -> Formula:
        return self._chain(("+", "-"), lambda: self._chain(("*", "/"), self._factor))

    def _chain(self, signs: tuple[str, ...], read: Callable[[], Formula]) -> Formula:
        operands, between = [read()], []
        while sign := self.take(*signs):
            operands.append(read())
            between.append(sign)
            if sign == "/" and operands[-1] == Formula("number", value=0.0):
                self.refuse("divides by zero")
        return Formula("chain", tuple(operands), tuple(between)) if between else operands[0]

    def _factor(self) -> Formula:
        is_negative = False
        while sign := self.take("+", "-"):
            is_negative ^= sign == "-"
        factor = self._atom()
        if self.take("^"):
            with self._nested():
                factor = Formula("^", (factor, self._factor()))
        if is_negative:
            return Formula("chain", (Formula("number", value=0.0), factor), ("-",))
        return factor

    def _atom(self) -> Formula:
        if self.take("("):
            with self._nested():
                inner = self.condition()
            if not self.take(")"):
                self._unexpected("a closing bracket")
            return inner
        if self._tokens[-1].kind not in ("number", "name"):
            self._unexpected("a number or a name")
        kind, text = self._tokens.pop()
        if kind == "number":
            return Formula("number", value=float(text))
        if (text in FUNCTIONS or text not in self._known) and self.take("("):
            return self._call(text.lower())
        if text.lower() in _TRUTH_VALUES and text not in self._known:
            return Formula("number", value=_TRUTH_VALUES[text.lower()])
        return Formula("input", value=self._position(text))

    def _call(self, name: str) -> Formula:
        if name not in FUNCTIONS:
            self.refuse(f"calls {name!r}, which is no function. {suggestion(name, FUNCTIONS)[:-1]}")
        with self._nested():
            operands = self._listed(self._sum)
        if len(operands) > 1 and not FUNCTIONS[name].takes_several:
            self.refuse(f"gives {name} several values, but it takes one")
        if name == "count" and len(set(operands)) < len(operands):
            self.refuse("counts an input twice")
        return Formula(name, tuple(operands))

    def _listed(self, read: Callable[[], Any]) -> list[Any]:
        items = [read()]
        while self.take(","):
            items.append(read())
        if not self.take(")", "]"):
            self._unexpected("a closing bracket")
        return items

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > _DEEPEST_NESTING:
            self.refuse(f"has brackets more than {_DEEPEST_NESTING} deep")
        yield
        self._depth -= 1

    def _position(self, name: str) -> int:
        try:
            name = find_column(name, self._known)
        except InputError as error:
            place = "" if name == self._text else f"{self._text!r} cannot be read. "
            raise InputError(f"{place}{error}") from None
        if name in self._barred:
            self.refuse(f"uses {name!r}, which {self._barred[name]}")
        column = self._names.index(name)
        if self._inputs[column].kind == "category":
            self._refuse_category(column)
        if self._inputs[column].kind == "date":
            self.refuse(f"uses {name!r}, which is not a number. Use vary to limit it")
        return column

    def _refuse_category(self, column: int) -> NoReturn:
        name, level = self._names[column], self._inputs[column].levels[-1]
        self.refuse(f"uses {name!r}, which is not a number. Compare it as in {name} == {level!r}")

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
            if word in _KEYWORDS and word not in names:
                kind = "sign"
        elif kind == "quoted":
            kind = "name"
        elif kind == "text":
            word = word[1:-1]
        elif kind == "sign":
            word = _SPELLINGS.get(word, word)
        tokens.append(_Token(kind, word))
    return tokens
