"""Independent Q-learning (Tan, 1993), which takes its partners to be part of the task."""

from typing import Any

import numpy as np

from instep.kernel.compile import kernel
from instep.kernel.contract import SeatKernels
from instep.kernel.records import Record
from instep.kernel.step import Space
from instep.learners import equations as eq
from instep.learners import exploration
from instep.learners.explanation import Explanation, looking_at
from instep.learners.tabular import LOOK_UP, Memory, Tabular


@kernel
def appraise(memory: Memory, step: Record, seat: int) -> None:
    mind = memory.mind
    q = memory.table.rows[mind.state].q
    for action in range(len(q)):
        mind.values[action] = q[action]
    if memory.restricted:
        eq.rule_out(mind.values, step.legal[seat])
    mind.top = eq.best(mind.values)


@kernel
def act(memory: Memory, step: Record, seat: int) -> None:
    mind = memory.mind
    appraise(memory, step, seat)
    step.action[seat] = exploration.choose(mind, memory.table.rows[mind.state], mind.values)


@kernel
def learn(memory: Memory, step: Record, seat: int) -> None:
    mind, future = memory.mind, eq.Value(0)
    if not step.terminated[seat]:
        appraise(memory, step, seat)
        future = eq.attainable(mind.top)
    q, action = memory.table.rows[mind.acted_in].q, step.joint_action[seat, seat]
    q[action] = eq.q_update(q[action], eq.Value(step.reward[seat]), future, mind.alpha, mind.gamma)
    step.diverged |= not np.isfinite(q[action])


class Independent(Tabular):
    """Independent Q-learning: it values its own actions, and ignores what its partners do."""

    kernels = SeatKernels(act, learn, LOOK_UP)

    def row(self, space: Space) -> dict[str, Any]:
        return {"q": np.full(space.actions, self.initial_q, eq.Value)}

    def workings(self, space: Space) -> dict[str, Any]:
        return {"values": np.zeros(space.actions, eq.Value)}

    def explain(self, memory: Memory, step: Record, seat: int) -> Explanation:
        mind, row, seen = looking_at(memory, step, seat, appraise)
        policy = exploration.policy(mind, row, mind.values)
        return Explanation(seen, mind.values.copy(), policy, row.q.copy())
