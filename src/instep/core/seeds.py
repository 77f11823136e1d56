"""Where every random stream starts."""

import numpy as np


def streams(count: int, seed: int, trial: int = 0, generation: int = 0) -> list[int]:
    """Return the first states of `count` independent streams for one trial.

    They do not depend on the team, so teams are compared on the same luck. `generation` counts the
    trials that this one takes over from, whose luck it must not repeat.
    """
    sequence = np.random.SeedSequence(seed, spawn_key=(trial, generation))
    return [int(state) for state in sequence.generate_state(count, np.uint64)]
