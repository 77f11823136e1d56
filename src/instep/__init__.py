"""Agents that learn to coordinate with partners they did not design."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from instep.api.catalogue import catalogue, init
    from instep.api.checking import check
    from instep.api.exporting import parallel_env
    from instep.api.results import Results, StudyResults, load
    from instep.api.running import reproduce, run
    from instep.core.errors import InstepError, UserCodeError
    from instep.engine.agent import Agent
    from instep.frames.agent import FrameAgent
    from instep.frames.message import Message
    from instep.frames.rulebook import Rulebook
    from instep.logic.knowledge import Knowledge
    from instep.logic.syntax import parse_term

__all__ = [
    "Agent",
    "FrameAgent",
    "InstepError",
    "Knowledge",
    "Message",
    "Results",
    "Rulebook",
    "StudyResults",
    "UserCodeError",
    "catalogue",
    "check",
    "init",
    "load",
    "parallel_env",
    "parse_term",
    "reproduce",
    "run",
]

# Each name is imported when it is first used, so that `instep --help` loads no Numba or Polars.
_HOMES = {
    "api.catalogue": ("catalogue", "init"),
    "api.checking": ("check",),
    "api.exporting": ("parallel_env",),
    "api.results": ("Results", "StudyResults", "load"),
    "api.running": ("reproduce", "run"),
    "core.errors": ("InstepError", "UserCodeError"),
    "engine.agent": ("Agent",),
    "frames.agent": ("FrameAgent",),
    "frames.message": ("Message",),
    "frames.rulebook": ("Rulebook",),
    "logic.knowledge": ("Knowledge",),
    "logic.syntax": ("parse_term",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return resolve_name(f"instep.{module}:{name}")
    raise AttributeError(f"module 'instep' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
