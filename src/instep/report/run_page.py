"""The report of one run."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from instep.core.files import write_text
from instep.experiments.analysis import Analysis
from instep.report import (
    comparison_figures,
    exhibits,
    exports,
    figures,
    society_figures,
    tables,
    talk_figures,
)
from instep.report.page import Block, Code, Folded, Heading, Picture, Player, document, file_name
from instep.report.style import Figure

TEAMS_IN_A_FIGURE = 10
_MOST_SHOWN = 30  # variants of a sweep that get curves
_BANDS = "Interquartile mean over trials, with its 95% bootstrap interval."
SCORES = (
    "The mean, highest and lowest score of a round. Each is an interquartile mean over trials, "
    "with its 95% bootstrap interval."
)
CURVES = (
    f"{_BANDS} A curve ends where more than a quarter of the team's trials have stopped. Its band "
    "ends where it has no limit."
)
_OTHERS = "at the best of the agents' other parameters, and as a mean over the task's"

Drawing = Callable[[Analysis, Sequence[str]], Figure]


def write_report(analysis: Analysis, folder: Path, tuning: Analysis | None = None) -> Path:
    """Write `report.html`, `figures/` and `tables/`, and return the page's path."""
    run, store, summary = analysis.run, folder / "figures", tables.summary(analysis)
    write_text(folder / "tables" / "summary.csv", exports.as_csv(tables.records(analysis)))
    write_text(folder / "tables" / "summary.tex", exports.as_latex(summary))
    shown = analysis.best[:_MOST_SHOWN] if run.manifest.variants else run.teams

    blocks: list[Block] = [_overview(analysis), Heading("Summary"), summary]
    if len(shown) > 1:
        blocks.append(Folded("Every pair of teams", tables.comparisons(analysis, shown)))
    blocks += _strangers(analysis, shown, store)
    blocks += _sweep(tuning or analysis, store, tuned=tuning is not None)
    blocks += _training(analysis, shown, store)

    if films := {team: run.reels[team].films for team in shown if run.reels[team].films}:
        blocks += [Heading("Episodes of trial 0"), Player(films)]
    settings = Code(run.manifest.experiment.model_dump_json(indent=2, exclude_none=True))
    blocks.append(Folded("The experiment", settings))

    write_text(page := folder / "report.html", document(folder.resolve().name, blocks))
    return page


def _pictures(
    draw: Drawing, analysis: Analysis, teams: Sequence[str], stem: Path, caption: str
) -> Iterator[Picture]:
    for k, first in enumerate(range(0, len(teams), TEAMS_IN_A_FIGURE)):
        figure = draw(analysis, teams[first : first + TEAMS_IN_A_FIGURE])
        yield Picture.of(figure, stem.with_name(f"{stem.name}-{k + 1}") if k else stem, caption)


def _strangers(analysis: Analysis, teams: Sequence[str], store: Path) -> Iterator[Block]:
    experiment = analysis.run.manifest.experiment
    if experiment.partners and "test" in analysis.phases:
        yield Heading("Test partners")
        manner = (
            "plays greedily and learns nothing"
            if experiment.partners.frozen
            else "goes on learning"
        )
        caption = f"Each partner meets a copy of the trained learner, which {manner}. {_BANDS}"
        yield from _pictures(
            comparison_figures.meetings, analysis, teams, store / "partners", caption
        )
        yield tables.partners(analysis, teams)
    if experiment.crossplay:
        yield Heading("Cross-play")
        manner = "frozen" if experiment.crossplay.frozen else "still learning"
        caption = (
            f"Agents trained apart, {manner}, for {experiment.crossplay.episodes:,} episodes: "
            "the interquartile mean over trials. On the diagonal they trained together."
        )
        for k, field in enumerate(analysis.fields[:TEAMS_IN_A_FIGURE]):
            figure = comparison_figures.crossplay(
                analysis, [t for t in analysis.best if t in field]
            )
            yield Picture.of(figure, store / (f"crossplay-{k + 1}" if k else "crossplay"), caption)


def _sweep(analysis: Analysis, store: Path, tuned: bool) -> Iterator[Block]:
    if not (variants := analysis.run.manifest.variants):
        return
    experiment = analysis.run.manifest.experiment
    yield Heading("Tuning" if tuned else "Sweep")
    if tuned:
        counts = [variant.team for variant in variants.values()]
        tried = ", ".join(f"{team} {counts.count(team):,}" for team in experiment.teams)
        yield (
            f"Each setting had {experiment.trials:,} trials with the seed {experiment.seed}, "
            "and met no test partner. The rest of this page is from other trials. "
            f"Settings tried: {tried}."
        )
    varied = {team: len(comparison_figures.swept(analysis, team)) for team in experiment.teams}
    for draw, least, stem, caption in (
        (comparison_figures.sensitivity, 1, "sensitivity", f"Each value {_OTHERS}. {_BANDS}"),
        (comparison_figures.heat_maps, 2, "heat-map", f"Each pair of values {_OTHERS}."),
    ):
        teams = [team for team, count in varied.items() if count >= least]
        yield from _pictures(draw, analysis, teams, store / stem, caption)
    yield Folded("Every variant", tables.summary(analysis, everyone=True))


def _training(analysis: Analysis, teams: Sequence[str], store: Path) -> Iterator[Block]:
    run = analysis.run
    if "evaluate" in analysis.phases:
        yield Heading("Evaluation")
        caption = f"Greedy episodes in which nothing is learned. {_BANDS}"
        yield from _pictures(
            comparison_figures.evaluations, analysis, teams, store / "evaluation", caption
        )
    yield Heading("Learning curves")
    caption = SCORES if _is_crowd(analysis) else CURVES
    yield from _pictures(curves, analysis, teams, store / "curves", caption)

    for team in teams:
        if run.reels[team].exhibit:
            yield Heading(f"Team {team}")
            yield from society(analysis, team, store, file_name(team, run.teams))
    if switching := [team for team in teams if team in analysis.level_use]:
        yield Heading("Use of levels")
    for team in switching:
        stem = store / f"levels-{file_name(team, run.teams)}"
        caption = f"Team {team}: the share of steps that each level-3 agent takes at each level."
        yield Picture.of(figures.level_use(analysis, team), stem, caption)


def _is_crowd(analysis: Analysis) -> bool:
    """Tell whether a society has a score for each of several seats."""
    return analysis.run.manifest.social and len(analysis.kinds["reward"]) > 1


def curves(analysis: Analysis, teams: Sequence[str]) -> Figure:
    if _is_crowd(analysis):
        return society_figures.score_curves(analysis, teams)
    by_steps = analysis.own == "steps"
    return (figures.learning_curves if by_steps else figures.reward_curves)(analysis, teams)


def society(analysis: Analysis, team: str, store: Path, tag: str) -> list[Block]:
    """A team of talking agents: its use of frames, its links, its frames and a conversation."""
    blocks: list[Block] = []
    if team in analysis.frame_use:
        caption = "How often each frame is chosen, in either role: the mean over trials."
        blocks.append(
            Picture.of(society_figures.frame_use(analysis, team), store / f"frames-{tag}", caption)
        )
    if talk_figures.has_meanings(analysis, team):
        caption = "What the talker takes each partner's replies to mean: the mean over trials."
        figure = talk_figures.meanings(analysis, team)
        blocks.append(Picture.of(figure, store / f"meanings-{tag}", caption))
    if exhibit := analysis.run.reels[team].exhibit:
        if exhibit.graph:
            caption = (
                "The links at the end of trial 0. If drawn as arrows, promised ones are solid."
            )
            figure = society_figures.link_graph(exhibit.graph)
            blocks.append(Picture.of(figure, store / f"links-{tag}", caption))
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
