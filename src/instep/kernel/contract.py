"""The seat contract: what a task and a learner each supply to the engine."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from instep.core.arrays import Array
from instep.core.scene import Scene
from instep.core.trial import AgentSettings, TaskSettings
from instep.kernel.records import Record
from instep.kernel.step import Space

MAX_STEPS = 2**31  # in one episode

TaskKernel = Callable[[Any, Record], None]  # (world, step)
SeatKernel = Callable[[Any, Record, int], None]  # (memory, step, seat)


class TaskKernels(NamedTuple):
    reset: TaskKernel  # start an episode
    step: TaskKernel  # carry out `step.action`


class SeatKernels(NamedTuple):
    act: SeatKernel  # set `step.action[seat]`
    learn: SeatKernel  # from the seat's last turn, at its next turn or its end
    prepare: tuple[SeatKernel, ...] = ()  # before both, unless the seat has terminated


class Learner(AgentSettings):
    """A learner's parameters, and the means to seat it."""

    kernels: ClassVar[SeatKernels]
    tallies: ClassVar[tuple[str, ...]] = ()  # the names of the counts it keeps in `step.tally`

    def check(self, space: Space) -> None:
        """Raise an `InstepError` if this learner cannot play in `space`."""

    @abstractmethod
    def memory(self, space: Space, stream: int, start: Any = None) -> Any:
        """Return the state that the kernels work on, fresh or taking over from `start`."""

    def is_full(self, memory: Any) -> bool:
        """Tell whether `memory` must grow before the next step."""
        return False

    def grown(self, memory: Any) -> Any:
        """Return `memory` with at most twice the room."""
        return memory

    @abstractmethod
    def explain(self, memory: Any, step: Record, seat: int) -> Any:
        """Return what it makes of the seat's observation, and learn nothing from it."""

    @abstractmethod
    def export(self, memory: Any) -> dict[str, Array]:
        """Return `memory` as plain arrays."""

    @abstractmethod
    def restore(self, space: Space, arrays: dict[str, Array]) -> Any:
        """Undo `export`. The arrays come from a file: raise a `ValueError` if they do not fit."""


class Task(TaskSettings):
    """A compiled task's settings, and the means to play it."""

    measure = "steps"
    member = Learner
    kernels: ClassVar[TaskKernels]

    max_steps: int

    @abstractmethod
    def space(self) -> Space: ...

    @abstractmethod
    def world(self) -> Any:
        """Return the state that the kernels work on. `instep.kernel.handles` gives its form."""

    def scene(self, world: Any) -> Scene | None:
        """Describe `world` for drawing, if it can be drawn."""
        return None

    @property
    def seats(self) -> int:
        return self.space().seats

    def shape(self) -> Space:
        """The ranges of an observation may change, but not its length."""
        space = self.space()
        return replace(space, observation=(0,) * len(space.observation))

    def check(self, agent: Learner) -> None:
        agent.check(self.space())
