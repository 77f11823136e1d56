"""The report of one run."""

from collections.abc import Sequence
from pathlib import Path

from instep.core.files import write_text
from instep.experiments.analysis import Analysis
from instep.report import exhibits, figures, society_figures, tables
from instep.report.page import Block, Code, Folded, Heading, Picture, Player, document, file_name
from instep.report.style import Figure

TEAMS_IN_A_FIGURE = 10
SCORES = (
    "The mean, highest and lowest score of a round. Each is an interquartile mean over trials, "
    "with its 95% bootstrap interval."
)
CURVES = (
    "Interquartile mean over trials, with its 95% bootstrap interval. A curve ends where more than "
    "a quarter of the team's trials have stopped. Its band ends where it has no limit."
)


def write_report(analysis: Analysis, folder: Path) -> Path:
    """Write `report.html` and `figures/`, and return the page's path."""
    run, store = analysis.run, folder / "figures"
    blocks: list[Block] = [_overview(analysis), Heading("Summary"), tables.summary(analysis)]
    if len(run.teams) > 1:
        blocks.append(Folded("Every pair of teams", tables.comparisons(analysis)))

    blocks.append(Heading("Learning curves"))
    for k, first in enumerate(range(0, len(run.teams), TEAMS_IN_A_FIGURE)):
        figure = curves(analysis, run.teams[first : first + TEAMS_IN_A_FIGURE])
        caption = SCORES if run.manifest.social else CURVES
        blocks.append(Picture.of(figure, store / (f"curves-{k + 1}" if k else "curves"), caption))

    for team, reel in run.reels.items():
        if reel.exhibit:
            blocks += [
                Heading(f"Team {team}"),
                *society(analysis, team, store, file_name(team, run.teams)),
            ]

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


def curves(analysis: Analysis, teams: Sequence[str]) -> Figure:
    if analysis.run.manifest.social:
        return society_figures.score_curves(analysis, teams)
    by_steps = analysis.judged == "steps"
    return (figures.learning_curves if by_steps else figures.reward_curves)(analysis, teams)


def society(analysis: Analysis, team: str, store: Path, tag: str) -> list[Block]:
    """A team of talking agents: its use of frames, its links, its frames and a conversation."""
    blocks: list[Block] = []
    if team in analysis.frame_use:
        caption = "How often each frame is chosen, in either role: the mean over trials."
        blocks.append(
            Picture.of(society_figures.frame_use(analysis, team), store / f"frames-{tag}", caption)
        )
    if exhibit := analysis.run.reels[team].exhibit:
        caption = "The links at the end of trial 0. If drawn as arrows, promised ones are solid."
        blocks.append(
            Picture.of(society_figures.link_graph(exhibit.graph), store / f"links-{tag}", caption)
        )
        blocks += [*exhibits.frames(exhibit), *exhibits.conversation(exhibit)]
    return blocks


def _overview(analysis: Analysis) -> str:
    manifest = analysis.run.manifest
    experiment = manifest.experiment
    lengths = {"episodes": experiment.episodes, "steps": experiment.steps}
    length = " or ".join(f"{count:,} {unit}" for unit, count in lengths.items() if count)
    return (
        f"Task: {experiment.task.name}. Trials for each team: {experiment.trials:,}, of {length}. "
        f"Seed: {experiment.seed}. Run with instep {manifest.instep_version}."
    )
