"""The contract of a task whose agents talk. It is plain Python, and is played round by round."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple, Protocol

from instep.core.arrays import Array
from instep.core.exhibit import Exhibit
from instep.core.trial import AgentSettings, TaskSettings


class Member(AgentSettings):
    """The settings of an agent that can take a seat in a society."""


class Round(NamedTuple):
    """One episode. Each count becomes a column, and each array one for every seat."""

    steps: int
    rewards: Array  # NaN for a vacant seat
    counts: dict[str, int]
    by_seat: dict[str, Array]


class Community(Protocol):
    """A society in one trial."""

    def seat(self, seat: int, member: Member, stream: int, /) -> None: ...

    def round(self) -> Round: ...

    def exhibit(self) -> Exhibit | None: ...


class Society(TaskSettings):
    measure = "reward"
    member: ClassVar[type[Member]]

    @abstractmethod
    def community(self, stream: int, watched: bool, running: Community | None = None) -> Community:
        """Start a trial with no one seated, or carry these settings over to a `running` one."""
