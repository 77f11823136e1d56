"""Our tasks, and the user's compiled ones, for other people's learners."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from instep.core.errors import InstepError
from instep.engine.games import Environment
from instep.experiments.description import Named
from instep.experiments.loading import Loader
from instep.kernel.contract import Task


def parallel_env(task: Any = "pursuit", *, render_mode: str | None = None, **keys: Any) -> Any:
    """Return a compiled task as a PettingZoo Parallel environment. `keys` are those of `[task]`."""
    if not find_spec("pettingzoo"):
        raise InstepError("pettingzoo is not installed. Install it with pip install pettingzoo")
    from instep.adapters.export import Exported

    settings = Loader(Path()).task(Named.parse({"name": task, **keys}, "task"), "task")
    if not isinstance(settings, Task) or isinstance(settings, Environment):
        raise InstepError("only a compiled task, such as pursuit, can be exported.")
    return Exported(settings, render_mode)
