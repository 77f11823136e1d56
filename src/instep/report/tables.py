"""Tables as text, worded once for the terminal, the page and the notebook."""

import math
import re
from collections.abc import Iterable
from typing import Any

from instep.experiments.analysis import FINAL_EPISODES, Analysis
from instep.experiments.statistics import SOUND_TRIALS
from instep.report.text import Table


def number(value: float) -> str:
    """Write two or three significant digits, or a whole number. Only extremes get an exponent."""
    size = abs(value)
    if size and not 1e-4 <= size < 1e12:
        return f"{value:.3g}"
    digits = math.floor(math.log10(size)) + 1 if size else 1
    return f"{value:,.{max(0, (3 if size >= 1 or not size else 2) - digits)}f}"


def interval(row: dict[str, Any], name: str) -> str:
    """Write the columns `name`, `name_low` and `name_high` as "value [low, high]"."""
    return estimate([row[name], row[f"{name}_low"], row[f"{name}_high"]])


def estimate(given: Iterable[float | None]) -> str:
    value, low, high = (None if x is None or math.isnan(x) else number(x) for x in given)
    return "-" if value is None else value if low is None else f"{value} [{low}, {high}]"


_SEATS_SHOWN = 4
_BETTER = {
    "steps": "takes fewer steps",
    "reward": "earns more reward",
    "reward_0": "earns more reward in seat 0",
}
_TITLES = {"beats": "Beats the best other", "recurring": "Known states"}


def _columns(analysis: Analysis) -> list[str]:
    if analysis.judged == "steps":
        columns = ["steps", "final_steps", "final_reward", "cut_off"]
    elif analysis.run.manifest.social:
        columns = ["reward", "final_reward", "steps"]
    else:
        by_seat = analysis.seat_returns if len(analysis.seat_returns) <= _SEATS_SHOWN else []
        finals = [f"final_{name}" for name in by_seat or [analysis.judged]]
        columns = [analysis.judged, *finals, "final_steps"]
    columns += ["recurring"] * ("recurring" in analysis.summary)
    return [*columns, "beats", *["diverged"] * bool(analysis.summary["diverged"].sum())]


def title(column: str) -> str:
    spelt = re.sub(r"_(\d+)$", r", seat \1", column).replace("_", " ")
    return _TITLES.get(column, spelt.capitalize())


def summary(analysis: Analysis) -> Table:
    run, columns = analysis.run, _columns(analysis)
    trials = run.manifest.experiment.trials
    columns = ["trials"] * bool(run.missing) + columns
    rows = [
        [row["team"], *(_cell(row, name) for name in columns)]
        for row in analysis.summary.iter_rows(named=True)
    ]
    over = "those that have" if run.missing else f"{trials:,} trial{'s' * (trials > 1)}"
    notes = [
        f"This run is partial: {run.missing:,} of its trials have not finished."
        * bool(run.missing),
        f"Interquartile means over {over}, with 95% bootstrap intervals, per episode. "
        f"Final: the last {FINAL_EPISODES} episodes, or the last tenth if fewer.",
        "Cut off: episodes that hit the step limit." * ("cut_off" in columns),
        "Known states: final turns in a state seen before. A table learns only where this is high."
        * ("recurring" in columns),
        f"With fewer than {SOUND_TRIALS} trials, intervals are too narrow."
        * bool((analysis.summary["trials"] < SOUND_TRIALS).any()),
        f"Beats: the chance that a trial {_BETTER[analysis.judged]}.",
        "A trial that diverged or finished no episode counts as inf."
        * (analysis.judged == "steps"),
    ]
    return Table(["Team", *map(title, columns)], rows, " ".join(filter(None, notes)))


def _cell(row: dict[str, Any], name: str) -> str:
    if name == "cut_off":
        return _share(row[name])
    if name == "recurring":
        return "-" if row[name] is None else f"{row[name]:.0%}"
    return str(row[name]) if name in ("diverged", "trials") else interval(row, name)


def comparisons(analysis: Analysis) -> Table:
    teams = analysis.run.teams
    cells = {
        (row["team"], row["rival"]): interval(row, "beats")
        for row in analysis.comparisons.iter_rows(named=True)
    }
    rows = [[team, *(cells.get((team, rival), "") for rival in teams)] for team in teams]
    better = _BETTER[analysis.judged]
    note = f"The chance that a trial of the row's team {better} than one of the column's."
    return Table(["Team", *teams], rows, note)


def _share(share: float) -> str:
    return "0" if not share else "<0.01%" if share < 1e-4 else f"{share:.2%}"
