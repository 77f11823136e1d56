"""Which engine plays which leg."""

from collections.abc import Sequence
from functools import partial

from instep.core.society import Society
from instep.core.trial import Engine
from instep.engine.processes import Processes
from instep.experiments.legs import AnySetup


class Engines:
    """Imports only the engines that are needed: the compiled ones bring Numba with them."""

    def __init__(self, setups: Sequence[AnySetup]) -> None:
        self._processes = Processes()
        self._setups, self._compiled = setups, None
        if not isinstance(setups[0].tasks[0], Society):
            from instep.engine.lockstep import Lockstep

            self._compiled = Lockstep(setups)

    def of(self, setup: AnySetup) -> Engine:
        if self._compiled is None:
            from instep.engine import rounds

            return self._processes.playing(rounds.play)
        from instep.engine import host

        if host.needs_host(setup):
            return self._processes.playing(partial(host.play, self._compiled.space(setup)))
        return self._compiled

    def open(self, workers: int) -> None:
        """Compile here while any workers start. They then find the code in the cache."""
        if any(self.of(setup) is not self._compiled for setup in self._setups):
            self._processes.open(workers)
        if self._compiled:
            self._compiled.compile()

    def close(self) -> None:
        self._processes.close()
