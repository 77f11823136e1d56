"""The rows of `episodes.parquet`."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import polars as pl

from instep.core.trial import Outcome, Stop

STOP = pl.Enum(get_args(Stop))
LEAST_BYTES = 20  # for a row in memory
COMMON = ("team", "trial", "episode", "steps", "reward", "truncated", "stop")


def from_outcomes(trials: Sequence[int], outcomes: Sequence[Outcome]) -> pl.DataFrame:
    """Return one row for each episode of the trials, without the team's name."""
    lengths = [len(outcome.columns["steps"]) for outcome in outcomes]
    episodes = pl.Series("episode", np.arange(max(lengths), dtype=np.uint32))
    frames = []
    for trial, outcome, length in zip(trials, outcomes, lengths, strict=True):
        stop = pl.Series("stop", [], STOP).clear(length - 1)
        frame = pl.DataFrame(outcome.columns, nan_to_null=True).with_columns(
            episodes.head(length),
            stop.append(pl.Series([outcome.stop], dtype=STOP)),
            trial=pl.lit(trial, pl.UInt32),
        )
        frames.append(frame)
    return pl.concat(frames, rechunk=False)


def joined(parts: dict[str, list[pl.LazyFrame]]) -> pl.LazyFrame:
    """Stack each team's parts in order. A column that a team lacks is null in its rows."""
    frames = [
        pl.concat(frames).with_columns(team=pl.lit(team, pl.String))
        for team, frames in parts.items()
    ]
    rows = pl.concat(frames, how="diagonal")
    return rows.select(*COMMON, pl.exclude(COMMON))
