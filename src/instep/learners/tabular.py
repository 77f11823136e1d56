"""What every learner with a table of states shares: its parameters, its memory and its look-up."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from instep.core.arrays import Array
from instep.core.errors import InstepError
from instep.core.settings import or_word
from instep.kernel import table
from instep.kernel.compile import kernel
from instep.kernel.contract import Learner
from instep.kernel.records import Record, variables
from instep.kernel.step import NEW_STATES, Space
from instep.learners.equations import Value

MAX_JOINT_ACTIONS = 20_000  # Q-values for one state, over all seats' actions

Beta = Annotated[Annotated[float, Field(ge=0, le=1e30)] | Literal["auto"], or_word("auto")]


class Memory(NamedTuple):
    mind: Record  # parameters, random stream, and what it makes of the current state
    table: table.Table  # a row for each state
    restricted: bool  # whether masks or turns can rule actions out


class Tabular(Learner):
    """A subclass says what a row and a mind hold at first, and supplies the kernels."""

    kept: ClassVar[tuple[str, ...]] = ("stream", "acted_in")  # the rest of a mind is not saved

    alpha: float = Field(0.1, gt=0, le=1, description="Learning rate")
    gamma: float = Field(0.99, ge=0, le=1, description="Discount rate")
    beta: Beta = Field(
        "auto", description='Inverse temperature; "auto" fits any scale of reward; 10 in pursuit'
    )
    initial_q: float = Field(
        default_factory=lambda given: 0.0 if given["beta"] == "auto" else 0.1,
        ge=-1e30,
        le=1e30,
        description="Q-value before any learning; 0.1 if beta is a number",
    )

    @abstractmethod
    def row(self, space: Space) -> dict[str, Any]:
        """Return what it holds for a state that it has not learned about."""

    def workings(self, space: Space) -> dict[str, Any]:
        """Return the rest of its mind: more parameters, and room to work in."""
        return {}

    def check(self, space: Space) -> None:
        if self.joint and (count := space.actions * space.joint_actions) > MAX_JOINT_ACTIONS:
            raise InstepError(
                f"{space.seats} seats with {space.actions} actions make {count:,} joint actions, "
                f"and this learner takes at most {MAX_JOINT_ACTIONS:,}. Use fewer seats or "
                "actions, or `iql`, which has no such limit."
            )

    def memory(self, space: Space, stream: int, start: Memory | None = None) -> Memory:
        counted = np.zeros(int(self.beta == "auto"), np.uint32)  # no room is spent unless needed
        blank = variables(**self.row(space), visits=counted)
        if start is None:
            states = table.new_table(space.observation, blank)
        else:  # section 4.3 of the paper: keep the Q-values, and start the rest afresh
            states = table.recast(start.table, blank, "q")
        mind = variables(
            stream=np.uint64(stream),
            alpha=Value(self.alpha),
            gamma=Value(self.gamma),
            beta=Value(0 if self.beta == "auto" else self.beta),
            acted_in=np.uint32(0),  # the row of the last turn
            state=np.uint32(0),  # the row of the current state
            appraised=False,  # whether its values have been worked out
            top=Value(0),  # the best of them
            running_sum=np.zeros(space.actions),
            **self.workings(space),
        )
        return Memory(mind, states, space.masks or space.turns)

    def can_follow(self, earlier: Learner) -> bool:
        return isinstance(earlier, Tabular) and earlier.joint == self.joint

    def is_full(self, memory: Memory) -> bool:
        return table.is_full(memory.table)

    def grown(self, memory: Memory) -> Memory:
        return memory._replace(table=table.doubled(memory.table))

    def export(self, memory: Memory) -> dict[str, Array]:
        keys, rows = table.contents(memory.table)
        arrays = {name: rows[name].copy() for name in _filled_fields(rows)}
        return arrays | {"keys": keys} | {name: np.array(memory.mind[name]) for name in self.kept}

    def restore(self, space: Space, arrays: dict[str, Array]) -> Memory:
        memory, states = self.memory(space, 0), len(arrays["keys"])
        for name, empty in self.export(memory).items():
            array = arrays[name]
            shape = empty.shape if name in self.kept else (states, *empty.shape[1:])
            if (array.dtype, array.shape) != (empty.dtype, shape) or not np.isfinite(array).all():
                raise ValueError(f"{name} should be finite {empty.dtype} of shape {shape}")
        if arrays["acted_in"] > states:
            raise ValueError("acted_in is not one of its states")
        rows = np.empty(states, memory.table.rows.dtype)
        for name in _filled_fields(rows):
            rows[name] = arrays[name]
        for name in self.kept:
            memory.mind[name] = arrays[name]
        return memory._replace(table=table.filled(memory.table, arrays["keys"], rows))


def _filled_fields(rows: Array) -> list[str]:
    return [name for name in rows.dtype.names or () if rows.dtype[name].itemsize]


@kernel
def glance(memory: Memory, step: Record, seat: int) -> None:
    table.aim(memory.table, step.observation[seat])


@kernel
def recall(memory: Memory, step: Record, seat: int) -> None:
    known = memory.table.cursor.used
    memory.mind.state = table.fetch(memory.table)
    memory.mind.appraised = False
    if memory.mind.state == known:
        step.tally[seat, NEW_STATES] += not step.truncated[seat]
        step.pause |= table.is_full(memory.table)


LOOK_UP = glance, recall
