"""The seat that plays at random."""

from typing import Any

import numpy as np

from instep.kernel.compile import kernel
from instep.kernel.contract import Learner, SeatKernels
from instep.kernel.random import any_of
from instep.kernel.records import Record, variables
from instep.kernel.step import Space
from instep.learners.explanation import Explanation


@kernel
def act(memory: Record, step: Record, seat: int) -> None:
    step.action[seat] = any_of(memory, step.legal[seat])


class Random(Learner):
    """Takes each legal action with the same chance, and learns nothing."""

    kernels = SeatKernels(act)
    observes = False

    def memory(self, space: Space, stream: int, start: Any = None) -> Record:
        return variables(stream=np.uint64(stream))

    def explain(self, memory: Record, step: Record, seat: int) -> Explanation:
        legal = step.legal[seat]
        return Explanation(False, np.where(legal, 0, -np.inf), legal / legal.sum(), None)
