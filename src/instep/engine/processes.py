"""The engine of societies. They are Python, so each trial needs a process to have a core."""

import signal
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import wait
from typing import Any

from loky import ProcessPoolExecutor

from instep.core.trial import Outcome
from instep.engine.rounds import SocialSetup, play

_BYTES_A_SEAT = 100  # for each round: its columns, as they are made, sent and framed


class Processes:
    """Loky's processes do not import the user's script again, so it needs no `__main__` guard."""

    largest_batch = 1
    _pool: Any = None

    def open(self, workers: int, claim: Callable[[int], None]) -> None:
        self._pool = ProcessPoolExecutor(
            workers,
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),  # on Ctrl-C, `close` ends them quietly
            env={"OPENBLAS_NUM_THREADS": "1"},
        )

    def play(
        self,
        setup: SocialSetup,
        trials: range,
        starts: Sequence[list[Any]] | None,
        claim: Callable[[int], None],
    ) -> Generator[float, None, list[Outcome]]:
        claim(len(trials) * (setup.episodes or 0) * len(setup.agents) * _BYTES_A_SEAT)
        futures = [self._pool.submit(play, setup, trial) for trial in trials]
        while True:
            done, running = wait(futures, timeout=0.05)
            yield len(done)
            if not running:
                return [future.result() for future in futures]

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
