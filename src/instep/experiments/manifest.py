"""`run.json`: what was run, and all that a report needs to know of the task."""

from importlib.metadata import version
from typing import Any

from pydantic import Field

from instep.core.settings import Settings
from instep.core.trial import Measure
from instep.experiments.description import Experiment

FORMAT = 2


class Phase(Settings):
    """A stretch of episodes between two changes of the task."""

    episode: int  # its first
    fastest: float | None  # the least mean length of an episode, where it is known


class Variant(Settings):
    """A team at one point of a sweep."""

    team: str
    settings: dict[str, Any]  # by column
    agents: list[dict[str, Any]]  # with every default filled in


class Manifest(Settings):
    format: int = FORMAT
    instep_version: str = Field(default_factory=lambda: version("instep"))
    task_version: int
    measure: Measure = "steps"
    social: bool = Field(  # its agents talk; in format 1 no other task was judged by reward
        default_factory=lambda known: known["measure"] == "reward"
    )
    sources: dict[str, str] = Field({})  # a digest or a version of each piece of outside code
    experiment: Experiment
    phases: list[Phase] = Field(min_length=1)
    variants: dict[str, Variant] = Field({})
    task_columns: list[str] = Field([])  # those of the sweep that vary the task
    own_seats: list[int] = Field([])  # those that teams are judged by, if not by all

    @property
    def teams(self) -> list[str]:
        """Under a sweep, each variant counts as a team."""
        return list(self.variants or self.experiment.teams)

    @property
    def phased(self) -> bool:
        """Whether there can be episodes other than those of training."""
        experiment = self.experiment
        return bool(experiment.evaluate or experiment.partners or experiment.crossplay)

    def difference(self, other: "Manifest") -> str | None:
        """Say how `other` differs in anything that bears on the results, if it does."""
        newer = {"predictions"} if self.format == 1 else set()
        both = [name for name in self.variants if name in other.variants]
        old, new = (
            manifest.experiment.model_dump(exclude=newer)
            | {
                "the task's version": manifest.task_version,
                "the order of teams": list(manifest.experiment.teams),
                "variants": {name: manifest.variants[name].agents for name in both},
            }
            for manifest in (self, other)
        )
        shared = (name for name in self.sources if name in other.sources)
        edited = next((name for name in shared if self.sources[name] != other.sources[name]), None)
        return _difference(old, new, "") or (edited and f"{edited} has changed since")


def _difference(old: Any, new: Any, key: str) -> str | None:
    if old == new:
        return None
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        parts = [(a, b, f"{key}[{k}]") for k, (a, b) in enumerate(zip(old, new, strict=True))]
    elif isinstance(old, dict) and isinstance(new, dict):
        parts = [(old.get(name), new.get(name), f"{key}.{name}") for name in old | new]
    elif old is None or new is None:
        return f"{key[1:]} is set only {'here' if old is None else 'there'}"
    else:
        return f"{key[1:]} is {old!r} there and {new!r} here"
    return next(filter(None, (_difference(*part) for part in parts)), None)
