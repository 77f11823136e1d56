"""The step record, through which a task and its seats speak."""

from dataclasses import dataclass

import numpy as np

from instep.kernel.records import Flag, Record, fields, record

TALLIES = 3  # counts that a learner can keep for each episode


@dataclass(frozen=True)
class Space:
    """What the seats of a task see and do."""

    seats: int
    actions: int
    observation: tuple[int, ...]  # component k of an observation lies in range(observation[k])
    masks: bool = False  # some actions are illegal at times
    turns: bool = False  # some seats sit out some steps

    @property
    def choices(self) -> int:
        """What a seat can be seen to do: an action or, where seats take turns, "none"."""
        return self.actions + self.turns


def new_step(space: Space, stream: int = 0) -> Record:
    """Return a step record in which every seat moves and every action is legal."""
    seats = (space.seats,)
    dtype = fields(
        # The task writes these. It adds to `reward`, which the engine clears at a seat's turn.
        stream=np.uint64,
        observation=(np.uint32, (*seats, len(space.observation))),
        reward=(np.float64, seats),
        legal=(Flag, (*seats, space.actions)),
        moves=(Flag, seats),
        terminated=(Flag, seats),
        truncated=(Flag, seats),
        # Learners write these. The action of a seat that sits out is `space.actions`, for "none".
        action=(np.uint32, seats),
        tally=(np.uint32, (*seats, TALLIES)),
        pause=np.bool_,  # return to Python after this step, to make room
        diverged=np.bool_,  # end the trial: its values are no longer finite
        # The engine writes this: row i is what every seat did at seat i's last turn.
        joint_action=(np.uint32, (*seats, *seats)),
    )
    return record(dtype, stream=stream, legal=True, moves=True)
