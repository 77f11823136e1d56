"""Which engine plays which team."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from instep.core.society import Society
from instep.core.trial import Engine, Setup
from instep.engine.processes import Processes


def engines(setups: Mapping[str, Setup[Any, Any]]) -> dict[str, Engine]:
    """Import only the engines that are needed: the compiled ones bring Numba with them."""
    if isinstance(next(iter(setups.values())).tasks[0], Society):
        from instep.engine import rounds

        return dict.fromkeys(setups, Processes(rounds.play))

    from instep.engine import host
    from instep.engine.lockstep import Lockstep

    compiled = Lockstep(setups.values())
    hosted = Processes(partial(host.play, compiled.space), prepare=compiled.compile)
    return {name: hosted if host.needs_host(setup) else compiled for name, setup in setups.items()}
