"""When the trials of a batch are due for a checkpoint."""

import logging
from collections.abc import Callable, Sequence
from time import monotonic

from instep.core.trial import Checkpoints
from instep.engine import snapshot
from instep.engine.lane import Lane

SECONDS = 30.0
_BYTES_A_SECOND = 8e6  # of training; a few hundredths of what a disk or a network takes
_PLAY_TO_SAVING = 40

_log = logging.getLogger("instep")


def resumed(
    make: Callable[[], Lane], checkpoints: Checkpoints, claim: Callable[[int], None]
) -> Lane:
    """Make a lane, as its checkpoint has it if there is one."""
    lane = make()
    if (arrays := checkpoints.get(lane.number)) is None or snapshot.restore(lane, arrays, claim):
        return lane
    _log.info("Trial %d starts again, as its checkpoint is from other code.", lane.number)
    return make()


class Pacer:
    """Unless the user has set the interval, it grows with what a checkpoint costs."""

    def __init__(self, lanes: Sequence[Lane], checkpoints: Checkpoints) -> None:
        self._unsaved, self._checkpoints = list(lanes), checkpoints
        self._since, self._interval = monotonic(), checkpoints.every or SECONDS

    def __call__(self) -> None:
        """Take a checkpoint if one is due."""
        if (waited := monotonic() - self._since) < self._interval:
            return
        taken, fixed = (
            {lane: snapshot.take(lane) for lane in self._unsaved},
            self._checkpoints.every,
        )
        size = sum(array.nbytes for arrays in taken.values() for array in arrays.values())
        if not fixed and waited < size / _BYTES_A_SECOND:
            self._interval = waited + SECONDS / 10
            return
        for lane, arrays in taken.items():
            self._checkpoints.put(lane.number, arrays)
        self._unsaved = [lane for lane in taken if not lane.finished or lane.evaluation_due()]
        cost, self._since = monotonic() - self._since - waited, monotonic()
        self._interval = fixed or max(SECONDS, _PLAY_TO_SAVING * cost)
