"""What a level makes of one state, for a person to read."""

from dataclasses import dataclass

import numpy as np

from instep.core.arrays import Array
from instep.kernel import table
from instep.kernel.records import Record
from instep.learners import equations as eq
from instep.learners.intention import SWITCHING, Memory, appraise


@dataclass(frozen=True)
class Explanation:
    seen: bool  # whether it has been in this state
    level: int  # the level that it acts at here: 0, 1 or 2
    values: Array  # of each own action at that level, by (4), (7) or (10); -inf if illegal
    policy: Array  # the chance of each own action, by (2)
    partner_model: Array  # P_s: the chance of each action of its partner; a row each, if several
    own_model: Array  # P_o: what it takes its partner to expect of it
    q: Array  # Q[own action, the first partner's, the second's, ...]
    product_sums: Array | None  # for level 3: PQ_0 to PQ_2 of (12), the greatest of which decides


def explain(memory: Memory, step: Record, seat: int) -> Explanation:
    """Run the learner's own appraisal, uncompiled, on a copy of its mind."""
    mind = memory.mind.base.copy()[0]
    mind.state = table.find(memory.table, step.observation[seat])
    appraise(memory._replace(mind=mind), step, seat)

    row, values = memory.table.rows[mind.state], mind.values[mind.chosen]
    with np.errstate(invalid="ignore"):  # beta = 0 times the value of an illegal action
        total = eq.boltzmann(values, mind.top, mind.beta, mind.running_sum)
    partners, choices = row.partner_models.shape
    sums = np.array([eq.product_sum(level, step.legal[seat]) for level in mind.values])
    return Explanation(
        seen=bool(mind.state != table.BLANK),
        level=int(mind.chosen),
        values=values.copy(),
        policy=np.diff(mind.running_sum, prepend=0) / total,
        partner_model=(row.partner_models[0] if partners == 1 else row.partner_models).copy(),
        own_model=row.own_model.copy(),
        q=row.q.reshape(-1, *[choices] * partners, order="F").copy(),
        product_sums=sums if mind.level == SWITCHING else None,
    )
