"""The rows of `episodes.parquet`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

import numpy as np
import polars as pl

from instep.core.arrays import Array
from instep.core.trial import Outcome, Stop
from instep.experiments.legs import Leg
from instep.experiments.manifest import Manifest

STOP = pl.Enum(get_args(Stop))
LEAST_BYTES = 20  # for a row in memory
COMMON = ("team", "trial", "episode", "steps", "reward", "truncated", "stop")
_OTHERS = "variant phase partner trained discounted episodes trials evaluated test crossplay"
RESERVED = (*COMMON, *_OTHERS.split(), "rival", "beats", "best", "diverged", "accuracy")


def from_legs(
    manifest: Manifest, trials: Sequence[int], legs: Sequence[tuple[Leg, Sequence[Outcome]]]
) -> pl.DataFrame:
    """Return one row for each episode of the trials, without the team's name."""
    longest = max(len(outcome.columns["steps"]) for _, outcomes in legs for outcome in outcomes)
    episodes = pl.Series("episode", np.arange(longest, dtype=np.uint32))
    frames = (
        frame.with_columns(trial=pl.lit(trial, pl.UInt32))
        for k, trial in enumerate(trials)
        for leg, outcomes in legs
        for frame in _frames(manifest, leg, outcomes[k], episodes)
    )
    return pl.concat(frames, how="diagonal", rechunk=False)


def _frames(
    manifest: Manifest, leg: Leg, outcome: Outcome, episodes: pl.Series
) -> Iterator[pl.DataFrame]:
    def framed(columns: dict[str, Array], phase: str) -> pl.DataFrame:
        frame = pl.DataFrame(columns, nan_to_null=True)
        if partners := leg.setup.pool and manifest.experiment.partners:
            frame = frame.with_columns(partner=pl.Series(list(partners.train))[columns["partner"]])
        elif leg.partner:
            frame = frame.with_columns(partner=pl.lit(leg.partner))
        return frame.with_columns(phase=pl.lit(phase)) if manifest.phased else frame

    length = len(outcome.columns["steps"])
    stop = pl.Series("stop", [], STOP).clear(length - 1)
    stop.append(pl.Series([outcome.stop], dtype=STOP))
    yield framed(outcome.columns, leg.phase).with_columns(episodes.head(length), stop)

    each = [
        framed(columns, "evaluate").with_columns(trained=pl.lit(mark, pl.Int64))
        for mark, columns in outcome.evaluations.items()
    ]
    if each:
        yield pl.concat(each, how="diagonal", rechunk=True).with_row_index("episode")


def joined(manifest: Manifest, parts: dict[str, list[pl.LazyFrame]]) -> pl.LazyFrame:
    """Stack each team's parts in order. A column that a team lacks is null in its rows."""
    labels = labelled(manifest)
    frames = [
        pl.concat(frames).with_columns(_literals(labels, team, bool(manifest.variants)))
        for team, frames in parts.items()
    ]
    return pl.concat(frames, how="diagonal").select(*COMMON, pl.exclude(COMMON))


def _literals(labels: pl.DataFrame, team: str, swept: bool) -> list[pl.Expr]:
    row = labels.row(labels["variant"].index_of(team), named=True)
    kept = row if swept else {"team": team}
    return [pl.lit(value, labels.schema[name]).alias(name) for name, value in kept.items()]


def labelled(manifest: Manifest) -> pl.DataFrame:
    """Return each variant's `team`, its name as `variant`, and the values that it was swept to."""
    variants = manifest.variants.values()
    names = dict.fromkeys(name for variant in variants for name in variant.settings)
    return pl.DataFrame(
        [
            pl.Series("team", [variant.team for variant in variants] or manifest.teams),
            pl.Series("variant", manifest.teams),
            *(_column(name, [v.settings.get(name) for v in variants]) for name in names),
        ]
    )


def _column(name: str, values: list[Any]) -> pl.Series:
    """Values that are neither all numbers nor all true or false become text."""
    kinds = {type(value) for value in values} - {type(None)}
    if kinds <= {int, float} or kinds == {bool}:
        return pl.Series(name, values, strict=False)
    return pl.Series(name, [None if v is None else as_text(v) for v in values], pl.String)


def as_text(value: Any) -> str:
    """Write a swept value."""
    if isinstance(value, dict) and value.keys() == {"start", "end", "steps"}:
        return "{start} to {end} by {steps}".format_map(value)
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value)


def by_variant(manifest: Manifest, rows: pl.LazyFrame) -> Mapping[str, pl.LazyFrame]:
    """Return the rows of each phase that there is, with the variant's name as `team`."""
    if manifest.variants:
        rows = rows.with_columns(team="variant")
    if len(manifest.own_seats) > 1:
        rows = rows.with_columns(
            own_reward=pl.mean_horizontal(f"reward_{k}" for k in manifest.own_seats)
        )
    if not manifest.phased:
        return {"train": rows}
    experiment, columns = manifest.experiment, rows.collect_schema()
    present = {
        "train": True,
        "evaluate": "trained" in columns,
        "test": experiment.partners and experiment.partners.test,
        "crossplay": experiment.crossplay,
    }
    return {phase: rows.filter(phase=phase) for phase in present if present[phase]}
