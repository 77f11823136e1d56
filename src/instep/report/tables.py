"""Tables as text, worded once for the terminal, the page and the notebook."""

import math
from typing import Any

from instep.experiments.analysis import FINAL_EPISODES, Analysis
from instep.report.text import Table


def number(value: float, digits: int = 3) -> str:
    """Write at least `digits` significant digits, without an exponent."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    whole = len(str(int(abs(value))))
    return f"{value:,.{max(0, digits - whole)}f}"


def interval(row: dict[str, Any], name: str, digits: int = 3) -> str:
    """Write the columns `name`, `name_low` and `name_high` as "value [low, high]"."""
    value, low, high = row[name], row[f"{name}_low"], row[f"{name}_high"]
    if value is None:
        return "-"
    bounds = "" if low is None else f" [{number(low, digits)}, {number(high, digits)}]"
    return number(value, digits) + bounds


def summary(analysis: Analysis) -> Table:
    header = ["Team", "Steps", "Final steps", "Final reward", "Cut off", "Beats the best other"]
    rows = [
        [
            row["team"],
            interval(row, "steps"),
            interval(row, "final_steps"),
            interval(row, "final_reward"),
            _share(row["cut_off"]),
            interval(row, "beats"),
            str(row["diverged"]),
        ]
        for row in analysis.summary.iter_rows(named=True)
    ]
    if analysis.summary["diverged"].sum():
        header.append("Diverged")
    trials = analysis.run.manifest.experiment.trials
    note = (
        f"Interquartile means over {trials:,} trial{'s' * (trials > 1)}, with 95% bootstrap "
        f"intervals. Steps: per finished episode. Final: the last {FINAL_EPISODES} episodes, or "
        "the last tenth if fewer. Cut off: episodes that hit the step limit. Beats: the chance "
        "that a trial takes fewer steps. A trial that diverged or finished no episode counts as ∞."
    )
    return Table(header, [row[: len(header)] for row in rows], note)


def comparisons(analysis: Analysis) -> Table:
    teams = analysis.run.teams
    cells = {
        (row["team"], row["rival"]): interval(row, "beats")
        for row in analysis.comparisons.iter_rows(named=True)
    }
    rows = [[team, *(cells.get((team, rival), "") for rival in teams)] for team in teams]
    note = "The chance that a trial of the row's team takes fewer steps than one of the column's."
    return Table(["Team", *teams], rows, note)


def _share(share: float) -> str:
    return "0" if not share else "<0.01%" if share < 1e-4 else f"{share:.2%}"
