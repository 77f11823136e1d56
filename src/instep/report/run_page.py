"""The report of one run."""

from pathlib import Path

from instep.core.files import write_text
from instep.experiments.analysis import Analysis
from instep.report import figures, tables
from instep.report.page import Block, Code, Folded, Heading, Picture, Player, document, file_name

TEAMS_IN_A_FIGURE = 10
CURVES = (
    "Interquartile mean over trials, with its 95% bootstrap interval. A curve ends where more than "
    "a quarter of the team's trials have stopped."
)


def write_report(analysis: Analysis, folder: Path) -> Path:
    """Write `report.html` and `figures/`, and return the page's path."""
    run, store = analysis.run, folder / "figures"
    blocks: list[Block] = [_overview(analysis), Heading("Summary"), tables.summary(analysis)]
    if len(run.teams) > 1:
        blocks.append(Folded("Every pair of teams", tables.comparisons(analysis)))

    blocks.append(Heading("Learning curves"))
    for k, first in enumerate(range(0, len(run.teams), TEAMS_IN_A_FIGURE)):
        figure = figures.learning_curves(analysis, run.teams[first : first + TEAMS_IN_A_FIGURE])
        blocks.append(Picture.of(figure, store / (f"curves-{k + 1}" if k else "curves"), CURVES))

    if analysis.level_use:
        blocks.append(Heading("Use of levels"))
    for team in analysis.level_use:
        stem = store / f"levels-{file_name(team, run.teams)}"
        caption = f"Team {team}: the share of steps that each level-3 agent takes at each level."
        blocks.append(Picture.of(figures.level_use(analysis, team), stem, caption))

    if any(run.films.values()):
        blocks += [Heading("Episodes of trial 0"), Player(run.films)]
    settings = Code(run.manifest.experiment.model_dump_json(indent=2, exclude_none=True))
    blocks.append(Folded("The experiment, with every default filled in", settings))

    write_text(page := folder / "report.html", document(folder.resolve().name, blocks))
    return page


def _overview(analysis: Analysis) -> str:
    manifest = analysis.run.manifest
    experiment = manifest.experiment
    lengths = {"episodes": experiment.episodes, "steps": experiment.steps}
    length = " or ".join(f"{count:,} {unit}" for unit, count in lengths.items() if count)
    return (
        f"Task: {experiment.task.name}. Trials for each team: {experiment.trials:,}, of {length}. "
        f"Seed: {experiment.seed}. Run with instep {manifest.instep_version}."
    )
