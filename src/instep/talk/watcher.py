"""A learner that is conditioned on its partner's intention, as far as that is known."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from instep.engine.agent import Agent
from instep.logic.terms import Term

Actions: TypeAlias = int | Sequence[int]
Reader: TypeAlias = Callable[[Any, Any], Term]  # of an observation and the partner's action


class Watcher:
    """The learner's state is its observation, with the intention last seen or else expected."""

    def __init__(self, learner: Agent, read: Reader) -> None:
        self.learner, self._read = learner, read
        self.begin(None)

    def begin(self, expected: Term) -> None:
        self.expected = self._believed = expected
        self.seen: Term = None

    def act(self, observation: Any, legal: Iterable[int] | None = None) -> int:
        return self.learner.act((observation, self._believed), legal)

    def learn(
        self,
        observation: Any,
        reward: float,
        partner_actions: Actions = (),
        terminated: bool = False,
        legal: Iterable[int] | None = None,
    ) -> None:
        if (seen := self._read(observation, partner_actions)) is not None:
            self.seen = self._believed = seen
        state = observation, self._believed
        self.learner.learn(state, reward, partner_actions, terminated, legal)
