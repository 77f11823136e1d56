"""What is measured of an episode besides its length and returns, and the columns that hold it."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from instep.core.arrays import Array
from instep.core.trial import Setup
from instep.engine import loop
from instep.engine.guests import Guest
from instep.engine.player import Player
from instep.kernel.compile import Kernel, kernel
from instep.kernel.contract import Forecast, Learner, Task
from instep.kernel.records import Record, variables
from instep.kernel.step import NEW_STATES, TURNS, Space

LEAST_CHANCE = 1e-6  # so that one surprise costs at most 13.8 nats
_LOSS, _HITS, _GUESSES = range(3)


@cache
def _scoring(predict: Forecast, restricted: bool) -> Kernel:
    @kernel
    def score(
        memory: Any, step: Record, clock: Record, seat: int, room: Record, sums: Array
    ) -> None:
        """Score a seat's guess at what its partners have just chosen."""
        if not (clock.playing and step.moves[seat]):
            return
        predict(memory, step, seat, room.weights)
        for partner in range(len(room.weights)):
            other = np.uint64(partner + (partner >= seat))
            guessed = room.weights[partner, 0] >= 0  # and not NaN
            if guessed and (not restricted or step.moves[other]):
                _score(
                    room.weights[partner], step.legal[other], restricted, step.action[other], sums
                )

    return score


@kernel
def _score(weights: Array, legal: Array, restricted: bool, action: int, sums: Array) -> None:
    """Only what the partner could do counts. A tie for the best guess shares the hit."""
    given, total, above, level = weights[np.uint32(action)], np.float32(0), 0, 0
    for b in range(len(legal)):
        counts = not restricted or legal[b] != 0
        total += weights[b] if counts else np.float32(0)
        above += counts and weights[b] > given
        level += counts and weights[b] == given
    if given < total:  # otherwise it was certain, and right
        sums[_LOSS] -= math.log(max(given / total, np.float32(LEAST_CHANCE)))
    elif not total:
        sums[_LOSS] += math.log(level)
    sums[_HITS] += 0.0 if above else 1.0 if level == 1 else 1.0 / level
    sums[_GUESSES] += 1


@kernel
def _discount(rate: Record, step: Record, clock: Record, value: Array) -> None:
    """Add what all seats have just earned, discounted to the start of the episode."""
    earned = 0.0
    for seat in range(len(step.reward)):
        earned += clock.returns[seat] + step.reward[seat]
    if clock.time == 0:
        rate.counted = 0
    value[0] += (earned - rate.counted) * rate.discount ** max(clock.time - 1, 0)
    rate.counted = earned


class Measures:
    """Counts lie in `step.tally`, at `places`. Sums lie in `sheet`. The log copies both."""

    def __init__(self, setup: Setup[Task, Learner], space: Space) -> None:
        self._setup, self._space = setup, space
        self._counts: dict[str, tuple[int, int]] = {}
        scored = set()
        for seat, agent in setup.sitters:
            counts = {name: k for k, name in enumerate(agent.tallies)}
            if not setup.tasks[0].trusted and agent.observes and not isinstance(agent, Guest):
                counts |= {"turns": TURNS, "new_states": NEW_STATES}
            self._counts |= {f"{name}_{seat}": (seat, k) for name, k in counts.items()}
            if setup.scored and agent.kernels.predict and space.partners:
                scored.add(seat)
        self.places = np.array(list(self._counts.values()), np.uint32).reshape(-1, 2)

        self._scores = {seat: slice(3 * k, 3 * k + 3) for k, seat in enumerate(sorted(scored))}
        self.sheet = np.zeros(3 * len(scored) + bool(setup.discount) + bool(setup.pool))
        self.partner = self.sheet[-1:] if setup.pool else np.zeros(1)
        self._discounted = 3 * len(scored)
        self._rate = variables(discount=float(setup.discount or 1), counted=0.0)
        self._room = variables(weights=np.zeros((space.partners, space.choices), np.float32))

    def calls(self, step: Record, clock: Record, players: Sequence[Player]) -> Iterator[loop.Call]:
        for player in players:
            seat, predict = player.place.seat, player.agent.kernels.predict
            if predict and seat in self._scores:
                sums = self.sheet[self._scores[seat]]
                state = player.memory, step, clock, np.uint64(seat), self._room, sums
                restricted = self._space.masks or self._space.turns
                yield loop.Call((loop.PLAY, -1), _scoring(predict, restricted), state)
        if self._setup.discount:
            value = self.sheet[self._discounted :]
            yield loop.Call((loop.PLAY, 2), _discount, (self._rate, step, clock, value))

    def columns(self, tallies: Array, sums: Array) -> dict[str, Array]:
        named = {name: tallies[:, k] for k, name in enumerate(self._counts)}
        for seat, part in self._scores.items():
            loss, hits, guesses = sums[:, part].T
            with np.errstate(invalid="ignore"):  # no guess, no score
                named |= {f"log_loss_{seat}": loss / guesses, f"accuracy_{seat}": hits / guesses}
        if self._setup.discount:
            named["discounted"] = sums[:, self._discounted].copy()
        if self._setup.pool:
            named["partner"] = sums[:, -1].astype(np.uint32)
        return named
