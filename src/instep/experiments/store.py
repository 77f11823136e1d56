"""Where finished trials go: a run folder, or memory."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Protocol, TypeVar

import polars as pl
from pydantic import Field

from instep.core.errors import InstepError, OutOfMemoryError, located
from instep.core.exhibit import Exhibit
from instep.core.files import locked, read_json, replacing, require_empty, write_text
from instep.core.scene import Film
from instep.core.settings import Settings
from instep.experiments import rows
from instep.experiments.manifest import FORMAT, Manifest
from instep.experiments.memory import Budget

T = TypeVar("T")

TUNING = "tuning"  # within a run's folder: that of the run which picks its settings


class Reel(Settings):
    """What is shown of a team's trial 0."""

    films: list[Film] = Field([])
    exhibit: Exhibit | None = None


@dataclass(frozen=True)
class Run:
    """The finished trials of a run."""

    manifest: Manifest
    rows: pl.LazyFrame
    reels: dict[str, Reel]  # for each team that has a finished trial
    missing: int = 0  # trials that are yet to finish

    @property
    def teams(self) -> list[str]:
        return list(self.reels)

    @property
    def films(self) -> dict[str, list[Film]]:
        return {team: reel.films for team, reel in self.reels.items() if reel.films}


class Store(Protocol):
    def finished(self) -> dict[str, set[int]]:
        """Return the trials of each team that are already here."""

    def add(self, team: str, trials: range, frame: pl.DataFrame, reel: Reel | None) -> None:
        """Keep a finished batch. Several workers may call this at once."""

    def complete(self) -> Run:
        """Put the batches together, once all are here."""

    def so_far(self) -> Run | None:
        """Return the trials that have finished, if any has."""


class MemoryStore:
    def __init__(self, manifest: Manifest, budget: Budget) -> None:
        self._manifest, self._budget = manifest, budget
        experiment, teams = manifest.experiment, manifest.teams
        if experiment.episodes and not experiment.steps:
            count = len(teams) * experiment.trials * experiment.episodes
            if count * rows.LEAST_BYTES > budget.limit:
                raise OutOfMemoryError(
                    f"{count:,} episodes do not fit in memory. Give `out`, a folder."
                )
        self._parts: dict[str, dict[range, pl.DataFrame]] = {team: {} for team in teams}
        self._reels = dict.fromkeys(teams, Reel())

    def finished(self) -> dict[str, set[int]]:
        return {team: set(chain(*parts)) for team, parts in self._parts.items()}

    def add(self, team: str, trials: range, frame: pl.DataFrame, reel: Reel | None) -> None:
        with located("without `out`, every episode stays in memory"):
            self._budget.claim(int(frame.estimated_size()))
        self._parts[team][trials] = frame
        self._reels[team] = reel or self._reels[team]

    def complete(self) -> Run:
        ordered = {
            team: [frames[trials] for trials in sorted(frames, key=min)]
            for team, frames in self._parts.items()
            if frames
        }
        stretches = _stretches(self._manifest, ordered, lambda frame: frame.schema)
        parts = {
            team: pl.concat(frames, rechunk=False).lazy() for team, frames in stretches.items()
        }
        reels = {team: self._reels[team] for team in ordered}
        return Run(
            self._manifest,
            rows.joined(self._manifest, parts),
            reels,
            _missing(self, self._manifest),
        )

    def so_far(self) -> Run | None:
        return self.complete() if any(self._parts.values()) else None


class RunFolder:
    """`run.json`, `parts/`, `replays/` and `episodes.parquet`."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path, manifest
        self._episodes = path / "episodes.parquet"

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        file = path / "run.json"
        if not file.is_file():
            raise InstepError(f"{path} holds no run. Give the folder that `instep run` wrote.")
        with located(file):
            return cls(path, Manifest.parse(read_json(file, FORMAT)))

    def check(self, whole: Path | None = None) -> None:
        """Refuse a folder that holds anything but this very run. It may be part of a `whole`."""
        if (self.path / "run.json").exists():
            difference = self.open(self.path).manifest.difference(self.manifest)
            if difference and self._has_results():
                raise InstepError(
                    f"{whole or self.path} holds a different experiment: {difference}. "
                    "Choose another folder, or delete this one."
                )
        else:
            require_empty(self.path)

    def _has_results(self) -> bool:
        return self._episodes.exists() or any(self.path.glob("parts/[!.]*"))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Claim the folder for this run, and keep other processes out."""
        self.check()
        with locked(self.path):
            self.check()  # another process may have come first
            if not self._has_results():
                write_text(self.path / "run.json", self.manifest.model_dump_json(indent=2))
            yield

    def narrow(self, manifest: Manifest) -> None:
        """Keep to the variants that tuning has picked."""
        if self._has_results() and self.open(self.path).manifest.teams != manifest.teams:
            raise InstepError(f"{self.path} holds other settings than tuning now picks. Delete it.")
        self.manifest = manifest
        write_text(self.path / "run.json", manifest.model_dump_json(indent=2))

    def finished(self) -> dict[str, set[int]]:
        if self._episodes.exists():  # the parts may have been cleared away since
            everything = set(range(self.manifest.experiment.trials))
            return dict.fromkeys(self.manifest.teams, everything)
        return {team: set(chain(*parts)) for team, parts in self._parts().items()}

    def add(self, team: str, trials: range, frame: pl.DataFrame, reel: Reel | None) -> None:
        if reel:
            write_text(self._reel_file(team), reel.model_dump_json())
        part = self.path / "parts" / f"{_tag(team)}-{trials[0]}-{trials[-1]}.parquet"
        with replacing(part) as file:
            frame.write_parquet(file, compression="lz4", statistics=False)

    def complete(self) -> Run:
        if not self._episodes.exists():
            with _readable(self.path / "parts"), replacing(self._episodes) as file:
                rows.joined(self.manifest, self._scans()).sink_parquet(file, statistics=False)
        return self.read()

    def so_far(self) -> Run | None:
        if self._episodes.exists():
            return self.read()
        if not (reels := {team: self._reel(team) for team, done in self._parts().items() if done}):
            return None
        with _readable(self.path / "parts"):
            (episodes := rows.joined(self.manifest, self._scans())).collect_schema()
        return Run(self.manifest, episodes, reels, _missing(self, self.manifest))

    def _scans(self) -> dict[str, pl.LazyFrame]:
        """Parts written before an upgrade can have fewer columns than those after it."""
        files = {team: list(parts.values()) for team, parts in self._parts().items() if parts}
        scan = partial(
            pl.scan_parquet, glob=False, missing_columns="insert", extra_columns="ignore"
        )
        stretches = _stretches(self.manifest, files, lambda file: scan(file).collect_schema())
        return {team: scan(parts) for team, parts in stretches.items()}

    def read(self) -> Run:
        if not self._episodes.exists():
            raise InstepError(f"{self.path} is not finished. Repeat the command that started it.")
        episodes = pl.scan_parquet(self._episodes.absolute(), glob=False)
        with _readable(self._episodes):
            episodes.select(rows.COMMON).collect_schema()
        reels = {team: self._reel(team) for team in self.manifest.teams}
        return Run(self.manifest, episodes, reels)

    def _parts(self) -> dict[str, dict[range, Path]]:
        parts: dict[str, dict[range, Path]] = {team: {} for team in self.manifest.teams}
        by_tag = {_tag(team): found for team, found in parts.items()}
        paths = (self.path.absolute() / "parts").glob("*.parquet")
        matches = ((re.fullmatch(r"(\w+)-(\d+)-(\d+)", path.stem), path) for path in paths)
        for first, last, tag, path in sorted(
            (int(m[2]), int(m[3]), m[1], p) for m, p in matches if m
        ):
            by_tag.get(tag, {})[range(first, last + 1)] = path
        return parts

    def _reel_file(self, team: str) -> Path:
        return self.path / "replays" / f"{_tag(team)}.json"

    def _reel(self, team: str) -> Reel:
        if not (file := self._reel_file(team)).exists():
            return Reel()
        with located(file):
            return Reel.parse(read_json(file))


def _stretches(
    manifest: Manifest, parts: dict[str, list[T]], schema: Callable[[T], pl.Schema]
) -> dict[str, list[T]]:
    """Pool the parts of variants that have the same columns: a query slows with its branches."""
    if not manifest.variants:
        return parts
    alike = (list(teams) for _, teams in groupby(parts, lambda team: schema(parts[team][0])))
    return {teams[0]: [part for team in teams for part in parts[team]] for teams in alike}


def _missing(store: Store, manifest: Manifest) -> int:
    return sum(manifest.experiment.trials - len(done) for done in store.finished().values())


def _tag(team: str) -> str:
    """A team's name can be any text, so its files carry a digest of it."""
    return hashlib.sha256(team.encode()).hexdigest()[:12]


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InstepError(f"{path} is damaged ({cause}). Delete it, and run again.") from None
