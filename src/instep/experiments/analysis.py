"""From a run's rows to its summary and curves. Rows are aggregated as a stream, never held."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from instep.core.arrays import Array
from instep.experiments.statistics import Estimate, chance_of_less, iqm, iqm_estimate
from instep.experiments.store import Run

FINAL_EPISODES = 200  # or a trial's last tenth, if that is fewer
BINS = 150  # points on a curve
MEASURES = ("steps", "reward", "final_steps", "final_reward")

_TRIAL = ("team", "trial")
_FINISHED = pl.col("stop").is_null()
_STEPS = pl.col("steps").cast(pl.Int64)


class Curve(NamedTuple):
    episodes: Array  # the middle of each bin
    estimate: Estimate


class Analysis:
    def __init__(self, run: Run) -> None:
        self.run = run

    @cached_property
    def trials(self) -> pl.DataFrame:
        """One row for each trial. One that diverged or finished no episode is the worst."""
        returns = ["reward", *self.seat_returns]
        final = {f"final_{name}": pl.col(name).mean() for name in returns}
        final["final_steps"] = _STEPS.mean()
        if "turns" in self._kinds:
            new, turns = (pl.sum_horizontal(f"^{k}_\\d+$").sum() for k in ("new_states", "turns"))
            final["recurring"] = (1 - new / turns).fill_nan(None)
        found = _collect(self.final_rows.group_by(_TRIAL).agg(**final))
        table = self._totals.join(found, _TRIAL, how="left", maintain_order="left")
        failed = pl.col("diverged") | (pl.col("episodes") == 0)
        worst = dict.fromkeys(returns, -np.inf) | {"steps": np.inf}
        return table.drop(set(self._returns) - set(returns)).with_columns(
            pl.when(failed).then(value).otherwise(column).alias(column)
            for name, value in worst.items()
            for column in (name, f"final_{name}")
        )

    @cached_property
    def _kinds(self) -> dict[str, list[str]]:
        """The columns that there is one of for each seat, by their stem."""
        kinds: dict[str, list[str]] = {}
        for name in self.run.rows.collect_schema().names():
            if found := re.fullmatch(r"(.+)_\d+", name):
                kinds.setdefault(found[1], []).append(name)
        return kinds

    @property
    def _returns(self) -> list[str]:
        manifest = self.run.manifest
        return self._kinds["reward"] if manifest.measure == "reward" and not manifest.social else []

    @cached_property
    def seat_returns(self) -> list[str]:
        """The columns of each seat's return, where seats earn differently."""
        means = self._totals.select(self._returns).drop_nulls().to_numpy()
        return [] if np.allclose(means, means[:, :1], rtol=1e-6, atol=0) else self._returns

    @cached_property
    def judged(self) -> str:
        """The column that teams are judged by. Where one wins what others lose, it is seat 0's."""
        if self.seat_returns:
            mean, first = self._totals.select("reward", "reward_0").drop_nulls().to_numpy().T
            if np.ptp(mean) <= 1e-6 * np.abs(first - mean).max():
                return "reward_0"
        return self.run.manifest.measure

    @cached_property
    def _totals(self) -> pl.DataFrame:
        totals = self.run.rows.group_by(_TRIAL).agg(
            episodes=_FINISHED.sum().cast(pl.Int64),
            total_steps=_STEPS.sum(),
            steps=_STEPS.mean(),
            **{name: pl.col(name).filter(_FINISHED).mean() for name in ("reward", *self._returns)},
            cut_off=(pl.col("truncated") & _FINISHED).sum().cast(pl.Int64),
            diverged=(pl.col("stop") == "diverged").any(),
        )
        return _collect(totals).sort(pl.col("team").cast(pl.Enum(self.run.teams)), "trial")

    @property
    def final_rows(self) -> pl.LazyFrame:
        """The rows of each trial's final episodes."""
        count = pl.col("episodes")
        first = count - ((count + 9) // 10).clip(upper_bound=FINAL_EPISODES)
        firsts = self._totals.select(*_TRIAL, first=first)
        late = self.run.rows.filter(_FINISHED, pl.col("episode") >= firsts["first"].min())
        return late.join(firsts.lazy(), _TRIAL).filter(pl.col("episode") >= pl.col("first"))

    def values(self, team: str, measure: str) -> Array:
        """Return a column of `trials` for one team, in the order of the trials."""
        return self.trials.filter(team=team)[measure].to_numpy()

    def _costs(self, team: str) -> Array:
        """Return the measure that teams are judged by, signed so that less is better."""
        return self.values(team, self.judged) * (1 if self.judged == "steps" else -1)

    def means(self, rows: pl.LazyFrame, value: pl.Expr, missing: float) -> dict[str, Array]:
        """Aggregate `rows` to one `value` for each trial of each team."""
        found = _collect(rows.filter(_FINISHED).group_by(_TRIAL).agg(value=value))
        table = self._totals.join(found, _TRIAL, how="left", maintain_order="left")
        values = table["value"].cast(pl.Float64).fill_null(missing).to_numpy()
        return dict(zip(self.run.teams, values.reshape(len(self.run.teams), -1), strict=True))

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """For each ordered pair of teams, the chance that a trial of one is the better."""
        costs = {team: self._costs(team) for team in self.run.teams}
        numbers, found = {team: self.values(team, "trial") for team in costs}, {}
        for team, rival in combinations(costs, 2):
            _, ours, theirs = np.intersect1d(numbers[team], numbers[rival], return_indices=True)
            paired = costs[team][ours], costs[rival][theirs]  # an unfinished run may lack some
            chance, low, high = found[team, rival] = chance_of_less(*paired)
            found[rival, team] = Estimate(1 - chance, 1 - high, 1 - low)
        pairs = [(team, rival) for team in costs for rival in costs if team != rival]
        schema: dict[str, Any] = dict.fromkeys(("team", "rival"), pl.String)
        schema |= dict.fromkeys(("beats", "beats_low", "beats_high"), pl.Float64)
        rows = [(*pair, *map(float, found[pair])) for pair in pairs]
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    @cached_property
    def summary(self) -> pl.DataFrame:
        """One row for each team. Its `rival` is the best of the others."""
        rows = []
        for (team,), trials in self.trials.group_by("team", maintain_order=True):
            row: dict[str, Any] = {"team": team, "trials": len(trials)}
            by_seat = (stem + name for stem in ("", "final_") for name in self.seat_returns)
            for measure in *MEASURES, *by_seat:
                row |= _named(measure, iqm_estimate(trials[measure].to_numpy()))
            row["cut_off"] = (trials["cut_off"] / trials["episodes"].clip(1)).mean()
            row["diverged"] = trials["diverged"].sum()
            if "recurring" in trials:
                row["recurring"] = trials["recurring"].mean()
            rows.append(row)
        ranked = sorted(self.run.teams, key=lambda team: float(iqm(self._costs(team))))
        for row in rows:
            row["rival"] = next((team for team in ranked if team != row["team"]), None)
        table = pl.DataFrame(rows, schema_overrides={"rival": pl.String}).fill_nan(None)
        return table.join(self.comparisons, ["team", "rival"], how="left", maintain_order="left")

    @cached_property
    def span(self) -> int:
        """The episodes to draw: as many as three quarters of some team's trials finished."""
        reached = self._totals.group_by("team").agg(pl.col("episodes").quantile(0.25, "higher"))
        return max(1, int(reached["episodes"].to_numpy().max()))

    def curves(
        self,
        teams: Sequence[str] | None = None,
        value: pl.Expr = _STEPS,
        first: int = 0,
        bins: int = BINS,
        worst: float = np.inf,
    ) -> dict[str, Curve]:
        """Return the `value` of an episode for `teams`, or for all, from episode `first` on.

        A trial that has stopped counts as the worst, so a curve ends once a quarter of them have.
        """
        middles, table = self._binned(first, bins, value=value.mean())
        curves = {}
        for team in teams or self.run.teams:
            rows = table.filter(team=team)
            values = np.full((len(middles), len(numbers := self.values(team, "trial"))), worst)
            values[rows["bin"], numbers.searchsorted(rows["trial"])] = rows["value"]
            curves[team] = Curve(middles, iqm_estimate(values))
        return curves

    @cached_property
    def level_use(self) -> dict[str, dict[int, pl.DataFrame]]:
        """For each level-3 seat of each team, the share of its steps at each level.

        A frame has the columns `trial`, `episode` (the middle of a bin), `0`, `1` and `2`.
        """
        seats = [int(name.removeprefix("level0_")) for name in self._kinds.get("level0", [])]
        sums = {name: pl.col(name).cast(pl.Int64).sum() for seat in seats for name in levels(seat)}
        use: dict[str, dict[int, pl.DataFrame]] = {}
        if seats:
            middles, table = self._binned(0, BINS, **sums)
            table = table.with_columns(episode=middles[table["bin"]]).sort("trial", "bin")
        for team, seat in product(self.run.teams, sorted(seats)):
            turns = pl.sum_horizontal(levels(seat))
            shares = {str(k): pl.col(name) / turns for k, name in enumerate(levels(seat))}
            if len(rows := table.filter(turns > 0, team=team)):
                use.setdefault(team, {})[seat] = rows.select("trial", "episode", **shares)
        return use

    def averages(self, bins: int, **values: pl.Expr) -> dict[str, pl.DataFrame]:
        """For each team: `episode`, the middle of a bin, and the mean of each value over trials."""
        middles, table = self._binned(0, bins, **{name: x.mean() for name, x in values.items()})
        means = table.group_by("team", "bin").mean().sort("bin")
        means = means.with_columns(episode=middles[means["bin"]])
        return {team: means.filter(team=team).select("episode", *values) for team in self.run.teams}

    @cached_property
    def frame_use(self) -> dict[str, pl.DataFrame]:
        """For each team that chose frames, the `averages` of each frame's choices a round."""
        columns = [c for c in self.run.rows.collect_schema().names() if c.startswith("frame_")]
        counts = {column.removeprefix("frame_"): pl.col(column) for column in columns}
        use = self.averages(80, **counts) if counts else {}
        return {team: rows for team, rows in use.items() if rows.drop("episode").to_numpy().any()}

    def _binned(self, first: int, bins: int, **values: pl.Expr) -> tuple[Array, pl.DataFrame]:
        """Aggregate each trial within about `bins` bins, none of which straddles a change."""
        width = -((first - self.span) // bins)
        changes = [phase.episode for phase in self.run.manifest.phases]
        edges = np.union1d(np.arange(first, self.span, width), np.clip(changes, first, self.span))
        edges = np.union1d(edges, [self.span])
        episode = pl.col("episode")
        rows = self.run.rows.filter(_FINISHED, episode >= first, episode < self.span)
        index = episode.map_batches(
            lambda numbers: pl.Series(edges[1:].searchsorted(numbers, "right"), dtype=pl.UInt32),
            return_dtype=pl.UInt32,
            is_elementwise=True,
        )
        table = _collect(rows.group_by(*_TRIAL, bin=index).agg(**values))
        return (edges[:-1] + edges[1:] - 1) / 2, table


def levels(seat: int) -> list[str]:
    """Name the columns that count a level-3 seat's steps at each level."""
    return [f"level{level}_{seat}" for level in range(3)]


def _named(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, estimate), strict=True))


def _collect(query: pl.LazyFrame) -> pl.DataFrame:
    """Threads add up in no fixed order, so the last digits of a sum are dropped as noise."""
    return query.collect(engine="streaming").with_columns(pl.col(pl.Float64).round_sig_figs(10))
