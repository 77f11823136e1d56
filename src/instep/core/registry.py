"""The names of tasks and agents. A module is imported only when its name is used."""

from pkgutil import resolve_name
from typing import Any

from instep.core.errors import InstepError, suggest


class Registry:
    """Classes by name, each given as itself or as "module:Class"."""

    def __init__(self, kind: str, **entries: str | type) -> None:
        self.kind = kind
        self.entries = entries

    def load(self, name: str, where: str) -> Any:
        """Return the class called `name`, which the user wrote under the key `where`."""
        if name.lower() not in self.entries:
            raise InstepError(
                f"{where}: unknown {self.kind} {name!r}. {suggest(name, self.entries)}"
            )
        entry = self.entries[name.lower()]
        return resolve_name(entry) if isinstance(entry, str) else entry


TASKS = Registry("task", pursuit="instep.tasks.pursuit.task:Pursuit")

AGENTS = Registry(
    "agent",
    level0="instep.learners.levels:Level0",
    level1="instep.learners.levels:Level1",
    level2="instep.learners.levels:Level2",
    level3="instep.learners.levels:Level3",
)

STUDIES = Registry("study", intention="instep.studies.intention.study:IntentionStudy")
