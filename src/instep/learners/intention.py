"""How an intention-estimating learner acts and learns. One set of kernels serves every level."""

from typing import NamedTuple

import numpy as np

from instep.kernel import table
from instep.kernel.compile import kernel
from instep.kernel.contract import SeatKernels
from instep.kernel.random import uniform
from instep.kernel.records import Record
from instep.learners import equations as eq
from instep.learners.partners import multiply, note_possible, partner_seat, restrict

SWITCHING = 3  # the level that chooses among the other three


class Memory(NamedTuple):
    mind: Record  # parameters, random stream, and what it makes of the current state
    table: table.Table  # for each state: Q, the partner models P_s, and the own model P_o
    restricted: bool  # whether masks or turns can rule actions out


@kernel
def glance(memory: Memory, step: Record, seat: int) -> None:
    table.aim(memory.table, step.observation[seat])


@kernel
def recall(memory: Memory, step: Record, seat: int) -> None:
    memory.mind.state = table.fetch(memory.table)
    memory.mind.appraised = False
    if table.is_full(memory.table):
        step.pause = True


@kernel
def appraise(memory: Memory, step: Record, seat: int) -> None:
    """Value the own actions in the current state, and settle the level to act at."""
    mind, legal = memory.mind, step.legal[seat]
    row, values = memory.table.rows[mind.state], mind.values
    partner_models, own_model = row.partner_models, row.own_model
    if memory.restricted:
        _restrict_models(mind, row, step, seat)
        partner_models, own_model = mind.partner_models, mind.own_model

    level = mind.level
    if level != 0:
        multiply(partner_models, mind.weights)
        eq.expected(row.q, mind.weights, values[1])
    if level != 1:
        eq.expected(row.q, mind.equal_weights, values[0])
        eq.intended(values[0], mind.joint_count, own_model, values[2])
    if level == SWITCHING:
        level = eq.choose_level(
            eq.product_sum(values[0], legal),
            eq.product_sum(values[1], legal),
            eq.product_sum(values[2], legal),
        )
    mind.chosen = level
    if memory.restricted:
        for way in range(SWITCHING):
            eq.rule_out(values[way], legal)
    mind.top = eq.best(values[mind.chosen])


@kernel
def _restrict_models(mind: Record, row: Record, step: Record, seat: int) -> None:
    mind.joint_count = note_possible(step, seat, mind.possible)
    multiply(mind.possible, mind.equal_weights)
    for joint in range(len(mind.equal_weights)):
        mind.equal_weights[joint] /= max(mind.joint_count, 1)
    for k in range(len(mind.possible)):
        restrict(row.partner_models[k], mind.possible[k], mind.partner_models[k])
    restrict(row.own_model, step.legal[seat], mind.own_model)


@kernel
def act(memory: Memory, step: Record, seat: int) -> None:
    mind = memory.mind
    if not mind.appraised:
        appraise(memory, step, seat)
    values, draw = mind.values[mind.chosen], uniform(mind)
    step.action[seat] = eq.choose_action(values, mind.top, mind.beta, draw, mind.running_sum)
    step.tally[seat, mind.chosen] += 1
    mind.acted_in = mind.state


@kernel
def learn(memory: Memory, step: Record, seat: int) -> None:
    mind, did = memory.mind, step.joint_action[seat]
    row = memory.table.rows[mind.acted_in]
    partners, choices = row.partner_models.shape

    joint = 0
    for partner in range(partners - 1, -1, -1):
        action = did[partner_seat(seat, partner)]
        joint = joint * choices + action
        if mind.level >= 1:
            eq.observe(row.partner_models[partner], action, mind.rho)
    if mind.level >= 2:
        eq.observe(row.own_model, did[seat], mind.rho)

    future = eq.Value(0) if step.terminated[seat] else _future(memory, step, seat)
    cell = did[seat], np.uint64(joint)
    row.q[cell] = eq.q_update(
        row.q[cell], eq.Value(step.reward[seat]), future, mind.alpha, mind.gamma
    )
    if not np.isfinite(row.q[cell]):
        step.diverged = True


@kernel
def _future(memory: Memory, step: Record, seat: int) -> eq.Value:
    """The max in (3), (6) or (9), by the level chosen for the next state."""
    mind = memory.mind
    appraise(memory, step, seat)
    mind.appraised = mind.state != mind.acted_in  # `act` reuses it, unless the update spoils it
    top: eq.Value = mind.top
    if mind.chosen == 2 and not mind.printed:
        top = eq.best(mind.values[1])  # (10) is no average; (7) keeps Q bounded
    return eq.Value(0) if memory.restricted and top == -np.inf else top  # no action is legal


KERNELS = SeatKernels(act, learn, prepare=(glance, recall))
