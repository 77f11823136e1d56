"""Testing, on every step, what planning takes for granted. Once refuted, it plans no more.

Each doubt is a CUSUM: it rises with the evidence against, and falls a little at every other test.
"""

import numpy as np

from instep.kernel.compile import kernel
from instep.kernel.records import Record
from instep.learners.adaptive.memory import Memory
from instep.learners.equations import Value

_TOLERATED, _REFUTED = 0.1, 12.0


@kernel
def test_independence(
    mind: Record, row: Record, move: int, state: np.uint64, foreseen: float
) -> None:
    """On repeating a move in a state, see if its last outcome beats the model as a forecast.

    If components move independently, the two are right equally often.
    """
    if row.last_move == move + 1:
        excess = (row.last_outcome == state) - foreseen - _TOLERATED
        mind.entangled = max(mind.entangled + excess, 0.0)
        mind.trusting &= mind.entangled < _REFUTED
    row.last_move, row.last_outcome = move + 1, state


@kernel
def test_reward(memory: Memory, state: np.uint64, reward: Value, ended: bool) -> bool:
    """Test that each step pays the same wage, but for an ending, which the state reached decides.

    Keep the endings up to date, and return whether `state` is a new one.
    """
    mind, plan = memory.mind, memory.plan
    if not (ended or mind.waged):
        mind.waged, mind.wage = True, reward
    worth, expected = Value(reward - mind.wage / (1 - mind.gamma)), plan.ends[state] != 0
    confirmed = expected and ended and plan.worth[state] == worth
    if (expected and not confirmed) or not (mind.waged if ended else reward == mind.wage):
        mind.mispaid += 1
        mind.trusting &= mind.mispaid < _REFUTED
    elif ended:
        mind.mispaid = max(mind.mispaid - _TOLERATED, 0.0)

    if ended and mind.waged:  # worth is measured from the wage
        plan.ends[state], plan.worth[state], mind.endings = True, worth, True
        return not confirmed
    if expected:
        plan.ends[state], plan.worth[state] = False, 0
        mind.known, mind.news = 0, mind.news + 1
    return False
