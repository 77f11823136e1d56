"""Numbers for a user's own observations."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from instep.core.errors import InstepError


class Numbering:
    """Numbers observations by value, in order of arrival. Lists, tuples and arrays are alike."""

    def __init__(self, observations: Iterable[Any] = ()) -> None:
        self._numbers = {key: k for k, key in enumerate(map(_frozen, observations))}

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, observation: Any) -> int:
        """Return the number of `observation`, giving it the next one if it is new."""
        try:
            return self._numbers[observation]
        except (KeyError, TypeError):
            return self._numbers.setdefault(_frozen(observation), len(self._numbers))

    def peek(self, observation: Any) -> int:
        """Return the number that `observation` has or would get."""
        return self._numbers.get(_frozen(observation), len(self._numbers))

    def observations(self) -> list[Hashable]:
        return list(self._numbers)


def _frozen(value: Any) -> Hashable:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    if isinstance(value, Mapping):
        return tuple(sorted(map(_frozen, value.items()), key=repr))
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float) and not math.isnan(value):
        return value
    raise InstepError(
        f"an observation cannot hold {value!r}. Make it of numbers and text, "
        "alone or in tuples, lists, dicts and arrays."
    )
