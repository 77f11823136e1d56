"""From the values of a state's actions to the action taken.

A fixed `beta` suits one scale of reward. With "auto", the n-th choice in a state has
beta = (ln(n) / 2)² / (its best value - its worst). Multiplying all rewards by a constant then
changes no choice, and each state is explored for as long as it is new.
"""

import numpy as np

from instep.core.arrays import Array
from instep.kernel.compile import kernel
from instep.kernel.random import uniform
from instep.kernel.records import Record
from instep.learners import equations as eq

_LEAST_GAP = eq.Value(1e-35)  # beta stays finite


@kernel
def is_auto(row: Record) -> bool:
    return len(row.visits) > 0


@kernel
def inverse_temperature(mind: Record, row: Record, values: Array) -> eq.Value:
    if not is_auto(row):
        return eq.Value(mind.beta)
    sharpness = (np.log(eq.Value(row.visits[0]) + eq.Value(1)) / eq.Value(2)) ** 2
    return eq.Value(sharpness / max(mind.top - eq.worst(values), _LEAST_GAP))


@kernel
def choose(mind: Record, row: Record, values: Array) -> int:
    """Return the action to take in the state of `row`. The best of `values` is `mind.top`."""
    beta = inverse_temperature(mind, row, values)
    if is_auto(row):
        row.visits[0] += row.visits[0] < 2**32 - 1
    mind.acted_in = mind.state
    return eq.choose_action(values, mind.top, beta, uniform(mind), mind.running_sum)


def policy(mind: Record, row: Record, values: Array) -> Array:
    """Return the chance that `choose` gives each action."""
    with np.errstate(invalid="ignore"):  # beta = 0 times the value of an illegal action
        beta = inverse_temperature(mind, row, values)
        total = eq.boltzmann(values, mind.top, beta, mind.running_sum)
    return np.asarray(np.diff(mind.running_sum, prepend=0) / total)
