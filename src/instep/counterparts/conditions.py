"""Conditions on the fields of messages, such as `inform.invoice <= 1.1 * propose.quote`."""

import operator
import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from instep.core.errors import InstepError
from instep.logic.terms import RECORD, Term, is_record, show
from instep.logs.cells import plain_number
from instep.logs.content import number_or_text
from instep.logs.records import folded

Said: TypeAlias = Mapping[str, Sequence[Term]]  # the latest contents, by folded performative

_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    **{"<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
    **{"<": operator.lt, ">": operator.gt, "=": operator.eq},
}
_SIDE = r"""\s*(?:([0-9.]+)\s*\*)?\s*("[^"]*"|'[^']*'|[^<>=!*"']+?)\s*(?:\*\s*([0-9.]+))?\s*"""
_CONDITION = re.compile(f"{_SIDE}({'|'.join(_RELATIONS)}){_SIDE}")


class Field(NamedTuple):
    """A performative, and a path into its content. Each part may list alternatives."""

    performatives: list[str]
    path: list[list[str]]

    def value(self, said: Said) -> Term:
        for performative in self.performatives:
            for content in reversed(said.get(performative, ())):
                for names in self.path:
                    content = next((v for n in names if (v := field(content, n)) is not None), None)
                if content is not None:
                    return content
        return None


class Condition:
    def __init__(self, text: str) -> None:
        if len(text) > 500 or not (parts := _CONDITION.fullmatch(text)):
            raise InstepError(
                f"{text[:100]!r} is not a condition like `inform.invoice <= propose.quote`."
            )
        self.text, self._relation = text, _RELATIONS[parts[4]]
        self._sides = [_side(*parts.group(1, 2, 3)), _side(*parts.group(5, 6, 7))]
        self.fields = [side for _, side in self._sides if isinstance(side, Field)]
        if not self.fields:
            raise InstepError(f"{text!r} names no field. Write one as performative.field.")

    def values(self, said: Said) -> list[Term] | None:
        """Return what stands on each side, or None if a field is missing."""
        values = []
        for _, side in self._sides:
            if (value := side.value(said) if isinstance(side, Field) else side) is None:
                return None
            values.append(value)
        return values

    def broken(self, values: list[Term]) -> str | bool | None:
        """Return how it is broken, False if it holds, or None if it needs a number and has none."""
        exact = self._relation in (operator.eq, operator.ne)
        numbers = [_amount(value, deep=not exact) for value in values]
        if None not in numbers:  # rounded, so that 1.1 * 100 is 110
            values = [round(n * side[0], 9) for n, side in zip(numbers, self._sides, strict=True)]
        elif not exact:
            return None
        if self._relation(*values):
            return False
        shown = (f"{value:.15g}" if type(value) is float else show(value) for value in values)
        return " against ".join(shown)


def field(content: Term, name: str) -> Term:
    """Return the shallowest field of this folded name, or the argument of this number."""
    if type(content) is not tuple:
        return None
    if name.isdecimal():
        return content[int(name)] if 0 < int(name) < len(content) else None
    pending = deque([content])
    while pending:
        part = pending.popleft()
        if part[0] != RECORD and folded(part[0]) == name:
            return part[1] if len(part) == 2 else part
        pending += [each for each in part[1:] if type(each) is tuple]
    return None


def _amount(value: Term, deep: bool) -> Any:
    """A term's amount is its last argument, and a record's is its only number."""
    if type(value) is str:
        try:
            return (
                None if type(number := number_or_text(plain_number(value, None))) is str else number
            )
        except InstepError:  # its mark could be either
            return None
    if type(value) is not tuple:
        return value
    if deep and is_record(value):
        numbers = [n for _, each in value[1:] if (n := _amount(each, deep)) is not None]
        return numbers[0] if len(numbers) == 1 else None
    return _amount(value[-1], deep) if deep else None


def _side(before: str | None, text: str, after: str | None) -> tuple[float, Field | Term]:
    factor = number_or_text(before or after or "1")
    if type(factor) is str:
        raise InstepError(f"{factor!r} is not a number.")
    if text[0] in "\"'":
        return factor, text[1:-1]
    if type(number := number_or_text(text)) is not str or text in ("true", "false"):
        return factor, number
    first, *path = [[*map(folded, part.split("|"))] for part in text.split(".")]
    return factor, Field(first, path[1:] if path[:1] == [["content"]] else path)
