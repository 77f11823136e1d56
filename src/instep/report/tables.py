"""Tables as text, worded once for the terminal, the page and the notebook."""

import math
from collections.abc import Iterable
from typing import Any

from instep.experiments.analysis import FINAL_EPISODES, Analysis
from instep.experiments.statistics import SOUND_TRIALS
from instep.report.text import Table


def number(value: float) -> str:
    """Write at least three significant digits, without an exponent."""
    if math.isinf(value):
        return str(value)
    whole = len(str(int(abs(value))))
    return f"{value:,.{max(0, 3 - whole)}f}"


def interval(row: dict[str, Any], name: str) -> str:
    """Write the columns `name`, `name_low` and `name_high` as "value [low, high]"."""
    return estimate([row[name], row[f"{name}_low"], row[f"{name}_high"]])


def estimate(given: Iterable[float | None]) -> str:
    value, low, high = (None if x is None or math.isnan(x) else number(x) for x in given)
    return "-" if value is None else value if low is None else f"{value} [{low}, {high}]"


_COLUMNS = {
    "steps": ["steps", "final_steps", "final_reward", "cut_off", "beats"],
    "reward": ["reward", "final_reward", "steps", "beats"],
}
_BETTER = {"steps": "takes fewer steps", "reward": "earns more reward"}


def summary(analysis: Analysis) -> Table:
    measure, trials = analysis.run.manifest.measure, analysis.run.manifest.experiment.trials
    columns = _COLUMNS[measure] + ["diverged"] * bool(analysis.summary["diverged"].sum())
    titles = [name.replace("_", " ").capitalize() for name in columns]
    titles[columns.index("beats")] = "Beats the best other"
    rows = [
        [row["team"], *(_cell(row, name) for name in columns)]
        for row in analysis.summary.iter_rows(named=True)
    ]
    notes = [
        f"Interquartile means over {trials:,} trial{'s' * (trials > 1)}, with 95% bootstrap "
        f"intervals, per episode. Final: the last {FINAL_EPISODES} episodes, or the last "
        "tenth if fewer.",
        "Cut off: episodes that hit the step limit." * ("cut_off" in columns),
        f"With fewer than {SOUND_TRIALS} trials, intervals are too narrow."
        * (trials < SOUND_TRIALS),
        f"Beats: the chance that a trial {_BETTER[measure]}.",
        "A trial that diverged or finished no episode counts as inf." * (measure == "steps"),
    ]
    return Table(["Team", *titles], rows, " ".join(filter(None, notes)))


def _cell(row: dict[str, Any], name: str) -> str:
    if name == "cut_off":
        return _share(row[name])
    return str(row[name]) if name == "diverged" else interval(row, name)


def comparisons(analysis: Analysis) -> Table:
    teams = analysis.run.teams
    cells = {
        (row["team"], row["rival"]): interval(row, "beats")
        for row in analysis.comparisons.iter_rows(named=True)
    }
    rows = [[team, *(cells.get((team, rival), "") for rival in teams)] for team in teams]
    better = _BETTER[analysis.run.manifest.measure]
    note = f"The chance that a trial of the row's team {better} than one of the column's."
    return Table(["Team", *teams], rows, note)


def _share(share: float) -> str:
    return "0" if not share else "<0.01%" if share < 1e-4 else f"{share:.2%}"
