"""The engine of compiled tasks."""

from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from typing import Any

from instep.core.errors import InstepError, located
from instep.core.trial import Outcome
from instep.engine import diagnosis
from instep.engine.batch import Batch
from instep.engine.lane import CompiledSetup, Lane, common_space


class Lockstep:
    largest_batch = 1024

    def __init__(self, setups: Iterable[CompiledSetup]) -> None:
        self._setups = list(setups)
        self.space = common_space(task for setup in self._setups for task in setup.tasks.values())

    def open(self, workers: int, claim: Callable[[int], None]) -> None:
        self.compile(claim)

    def compile(self, claim: Callable[[int], None]) -> None:
        """Compile here, where Ctrl-C can interrupt it, and not in a worker."""
        kinds = {tuple(agent.kernels for agent in setup.agents): setup for setup in self._setups}
        for setup in kinds.values():
            lane = Lane(setup, self.space, 0, None, claim)
            try:
                Batch([lane])
                continue
            except Exception as error:
                if lane.task.trusted or isinstance(error, InstepError):
                    raise
                refusal = str(error)
            diagnosis.explain_refusal(lane, refusal)

    def play(
        self,
        setup: CompiledSetup,
        trials: range,
        starts: Sequence[list[Any]] | None,
        claim: Callable[[int], None],
    ) -> Generator[float, None, list[Outcome]]:
        makers = [
            partial(Lane, setup, self.space, trial, starts[k] if starts else None, claim)
            for k, trial in enumerate(trials)
        ]
        batch = Batch(lanes := [make() for make in makers])
        while not batch.finished:
            try:
                batch.advance()
            except (InstepError, MemoryError):
                raise
            except Exception:
                for trial, make in zip(trials, makers, strict=True):
                    with located(f"trial {trial}"):
                        diagnosis.explain_exception(make)
                raise
            yield sum(lane.progress for lane in lanes)
        return [lane.outcome() for lane in lanes]

    def close(self) -> None:
        pass
