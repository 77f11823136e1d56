"""How a learner sees a Python observation: as the number of a state, which ought to recur."""

import hashlib
import marshal
from collections.abc import Callable, Iterator
from typing import Any

from instep.core.errors import InstepError
from instep.engine.states import Numbering, as_bytes

_LARGE = 4096  # bytes; a larger observation is kept as a digest
_SOON, _LATER = 500, 20_000  # numbers of states at which it is asked whether they recur


class Sight:
    """Numbers the states that the user's `state` function makes of observations, or those."""

    def __init__(self, state: Callable[[Any], Any] | None) -> None:
        self._state, self._states = state, Numbering()
        self._looks = 0
        self._large: bool | None = None
        self._next_question = _SOON

    def number(self, observation: Any) -> int:
        self._looks += 1
        if self._state:
            observation = self._state(observation)
        if self._large is not False:
            observation = self._shortened(observation)
        number = self._states.number(observation)
        if number == self._next_question:
            self._require_recurrence()
        return number

    def _shortened(self, observation: Any) -> Any:
        data = marshal.dumps(as_bytes(observation), 2)  # later versions depend on identity
        if self._large is None:
            self._large = len(data) > _LARGE
        return hashlib.blake2b(data, digest_size=16).hexdigest() if self._large else observation

    def _require_recurrence(self) -> None:
        """Stop soon if the cause is plain to see, and otherwise only when there is no doubt."""
        states, cause = len(self._states), None
        if self._next_question == _LATER:
            cause = "Perhaps it holds a clock or an id" if states > 0.999 * self._looks else None
        elif states > 0.9 * self._looks and not self._state:
            if self._large:
                cause = "It is as large as a picture"
            elif len(set(_fractions(self._states.observations()))) > 0.9 * states:
                cause = "It holds continuous values"
        self._next_question = _LATER if self._next_question == _SOON else -1
        if cause:
            raise InstepError(
                f"observations do not repeat: {states:,} of {self._looks:,} were new, and a table "
                f"learns only from states that recur. {cause}. Give the agent a function that "
                'keeps what matters and rounds it: { name = "…", state = "python:MODULE:NAME" }'
            )


def _fractions(value: Any) -> Iterator[float]:
    if isinstance(value, list | tuple):
        for part in value:
            yield from _fractions(part)
    elif isinstance(value, float) and not value.is_integer():
        yield value
