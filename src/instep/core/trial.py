"""The trial protocol: what the runner asks of an engine, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from numpy.typing import NDArray

from instep.core.scene import Film

TaskT = TypeVar("TaskT")
AgentT = TypeVar("AgentT")

# Why a trial ended before its last episode: its steps ran out, or its values were not finite.
Stop = Literal["budget", "diverged"]


@dataclass(frozen=True)
class Setup(Generic[TaskT, AgentT]):
    """What the trials of one team share. With a number and starting agents, it fixes a trial."""

    tasks: dict[int, TaskT]  # by the episode from which each holds, in order, starting at 0
    agents: Sequence[AgentT]
    episodes: int | None
    steps: int | None
    seed: int
    generation: int = 0  # the length of the chain of trials that this one takes over from


class Outcome(NamedTuple):
    """A finished trial."""

    columns: dict[str, NDArray[Any]]  # one value for each episode
    stop: Stop | None  # set if the last of those episodes was left unfinished
    films: list[Film]
    memories: list[Any]  # of its agents, for other trials to start from
