"""The record of a trial's episodes, kept by column so that a data frame can take it as it is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from instep.core.arrays import Array
from instep.kernel.compile import kernel
from instep.kernel.records import Record
from instep.kernel.step import TALLIES


class Log(NamedTuple):
    steps: Array
    truncated: Array
    returns: tuple[Array, ...]  # one column for each seat
    tallies: Array  # [episode, seat, tally], or empty if no seat keeps any


def new_log(episodes: int, seats: int, tallies: bool) -> Log:
    return Log(
        np.empty(episodes, np.uint32),
        np.empty(episodes, np.bool_),
        tuple(np.empty(episodes) for _ in range(seats)),
        np.empty((episodes * tallies, seats, TALLIES), np.uint32),
    )


def extended(log: Log, episodes: int) -> Log:
    """Return a copy of a full log, with room for `episodes`."""
    longer = new_log(episodes, len(log.returns), len(log.tallies) > 0)
    for old, new in zip(_arrays(log), _arrays(longer), strict=True):
        new[: len(old)] = old
    return longer


def _arrays(log: Log) -> tuple[Array, ...]:
    return log.steps, log.truncated, *log.returns, log.tallies


@kernel
def write(log: Log, step: Record, clock: Record) -> None:
    """Add the episode that has just ended, or been abandoned."""
    episode, truncated = clock.episode, clock.playing
    for seat in range(len(log.returns)):
        log.returns[seat][episode] = clock.returns[seat] + step.reward[seat]
        truncated |= step.truncated[seat] != 0 and not step.terminated[seat]
        for k in range(TALLIES if len(log.tallies) else 0):
            log.tallies[episode, seat, k] = step.tally[seat, k]
    log.steps[episode], log.truncated[episode] = clock.time, truncated


def columns(log: Log, episodes: int, tallies: Sequence[Sequence[str]]) -> dict[str, Array]:
    """Name the columns of the first `episodes`. `tallies` names each seat's counts."""
    returns = [column[:episodes] for column in log.returns]
    mean = returns[0].copy()
    for column in returns[1:]:
        mean += column
    mean /= len(returns)
    named = {"steps": log.steps[:episodes], "reward": mean, "truncated": log.truncated[:episodes]}
    named |= {f"reward_{seat}": column for seat, column in enumerate(returns)}
    for seat, names in enumerate(tallies):
        named |= {f"{name}_{seat}": log.tallies[:episodes, seat, k] for k, name in enumerate(names)}
    return named
