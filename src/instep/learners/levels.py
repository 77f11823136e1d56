"""The four levels of intention estimation: their parameters and their memory."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from instep.core.arrays import Array
from instep.core.errors import InstepError
from instep.kernel import table
from instep.kernel.contract import Learner
from instep.kernel.records import Flag, Record, fields, record
from instep.kernel.step import Space
from instep.learners.equations import Value
from instep.learners.explanation import Explanation, explain
from instep.learners.intention import KERNELS, Memory

MAX_JOINT_ACTIONS = 20_000  # Q-values for one state, over all seats' actions
_KEPT = ("stream", "acted_in")  # the rest of a mind is parameters and scratch


class Level(Learner):
    """What the levels share. The defaults are those of the paper's section 4.2."""

    kernels = KERNELS
    level: ClassVar[int]

    alpha: float = Field(0.1, gt=0, le=1, description="Learning rate")
    gamma: float = Field(0.99, ge=0, le=1, description="Discount rate")
    beta: float = Field(10.0, ge=0, le=1e30, description="Inverse temperature of the choice")
    initial_q: float = Field(0.1, ge=-1e30, le=1e30, description="Q-value before any learning")

    def check(self, space: Space) -> None:
        if (count := space.actions * _joint_actions(space)) > MAX_JOINT_ACTIONS:
            raise InstepError(
                f"{space.seats} seats with {space.actions} actions make {count:,} joint actions, "
                f"and the levels take at most {MAX_JOINT_ACTIONS:,}. Use fewer seats or actions."
            )

    def memory(self, space: Space, stream: int, start: Memory | None = None) -> Memory:
        blank = _blank_row(space, self.initial_q)
        if start is None:
            states = table.new_table(space.observation, blank)
        else:  # section 4.3: keep the Q-values, and start the P-functions afresh
            states = table.copied(start.table)
            states.rows[table.BLANK] = blank
            for model in ("partner_models", "own_model"):
                states.rows[model][: states.cursor.used] = blank[model]
        return Memory(self._mind(space, stream), states, space.masks or space.turns)

    def is_full(self, memory: Memory) -> bool:
        return table.is_full(memory.table)

    def grown(self, memory: Memory) -> Memory:
        return memory._replace(table=table.copied(memory.table, growth=2))

    def explain(self, memory: Memory, step: Record, seat: int) -> Explanation:
        return explain(memory, step, seat)

    def export(self, memory: Memory) -> dict[str, Array]:
        keys, rows = table.contents(memory.table)
        arrays = {name: rows[name].copy() for name in rows.dtype.names or ()}
        return arrays | {"keys": keys} | {name: np.array(memory.mind[name]) for name in _KEPT}

    def restore(self, space: Space, arrays: dict[str, Array]) -> Memory:
        memory, states = self.memory(space, 0), len(arrays["keys"])
        for name, empty in self.export(memory).items():
            array, shape = arrays[name], (states, *empty.shape[1:]) if empty.ndim else ()
            if (array.dtype, array.shape) != (empty.dtype, shape) or not np.isfinite(array).all():
                raise ValueError(f"{name} should be finite {empty.dtype} of shape {shape}")
        if arrays["acted_in"] > states:
            raise ValueError("acted_in is not one of its states")
        rows = np.empty(states, memory.table.rows.dtype)
        for name in rows.dtype.names or ():
            rows[name] = arrays[name]
        for name in _KEPT:
            memory.mind[name] = arrays[name]
        return memory._replace(table=table.filled(memory.table, arrays["keys"], rows))

    def _mind(self, space: Space, stream: int) -> Record:
        joint, partners = _joint_actions(space), (space.seats - 1, space.choices)
        dtype = fields(
            stream=np.uint64,
            alpha=Value,
            gamma=Value,
            beta=Value,
            rho=Value,
            level=np.uint8,
            printed=np.bool_,
            acted_in=np.uint32,  # the row of the last turn
            state=np.uint32,  # the row of the current state
            # The appraisal of that state: each level's values, the level chosen, its best value.
            appraised=np.bool_,
            values=(Value, (3, space.actions)),
            chosen=np.uint8,
            top=Value,
            # Room to work in.
            running_sum=(np.float64, (space.actions,)),
            weights=(Value, (joint,)),
            equal_weights=(Value, (joint,)),
            joint_count=Value,
            possible=(Flag, partners),
            partner_models=(Value, partners),
            own_model=(Value, (space.actions,)),
        )
        given: dict[str, Any] = self.model_dump(exclude={"initial_q"})
        printed = given.pop("reading", None) == "printed"
        return record(
            dtype,
            stream=stream,
            level=self.level,
            printed=printed,
            equal_weights=1 / joint,
            joint_count=joint,
            **given,
        )


class Level0(Level):
    """Active: takes every action of its partner to be equally likely. Equations (3) and (4)."""

    level = 0


class Level1(Level):
    """Passive: predicts its partner from what it has seen it do. Equations (5) to (7)."""

    level = 1

    rho: float = Field(0.75, ge=0, le=1, description="How fast the P-functions follow an action")


class Level2(Level1):
    """Thoughtful: favours the action that its partner expects of it. Equations (8) to (10)."""

    level = 2

    reading: Literal["bounded", "printed"] = Field(
        "bounded", description="Bootstrap (9) with (7), or with (10) as printed"
    )


class Level3(Level2):
    """Switching: chooses among levels 0 to 2, state by state. Equations (11) and (12)."""

    level = 3
    tallies = ("level0", "level1", "level2")


def _joint_actions(space: Space) -> int:
    return int(space.choices ** (space.seats - 1))


def _blank_row(space: Space, initial_q: float) -> Record:
    dtype = fields(
        q=(Value, (space.actions, _joint_actions(space))),
        partner_models=(Value, (space.seats - 1, space.choices)),
        own_model=(Value, (space.actions,)),
    )
    return record(dtype, q=initial_q, partner_models=1 / space.choices, own_model=1 / space.actions)
