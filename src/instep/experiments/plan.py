"""From an experiment's description to the trials to run. Every mistake is caught here."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from instep.core.errors import InstepError, located, suggest
from instep.core.registry import AGENTS, TASKS
from instep.core.trial import Setup
from instep.engine.lane import CompiledSetup, common_space
from instep.experiments.description import Change, Experiment, Named, Team, Warmup, read
from instep.experiments.manifest import Manifest, Phase
from instep.kernel.contract import Learner, Task
from instep.kernel.step import Space


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    space: Space
    setups: dict[str, CompiledSetup]  # for each warm-up and team
    parents: dict[str, str]  # whom a warm-up or team starts from

    @property
    def trials(self) -> int:
        """The number of trials of all teams."""
        return self.manifest.experiment.trials * len(self.manifest.experiment.teams)

    def lineage(self, name: str) -> list[str]:
        """Return `name` after all that it starts from, the earliest first."""
        return _lineage(name, self.parents)


def plan(source: str | PathLike[str] | Mapping[str, Any]) -> Plan:
    """Read and check an experiment."""
    with nullcontext() if isinstance(source, Mapping) else located(source):
        return _plan(Experiment.parse(read(source)))


def _plan(experiment: Experiment) -> Plan:
    task_type = TASKS.load(experiment.task.name, "task.name")
    for key in experiment.task.parameters:
        if key in Experiment.model_fields and key not in task_type.model_fields:
            raise InstepError(f"task.{key}: this key belongs at the top, above [task].")
    task: Task = task_type.parse(experiment.task.parameters, "task")
    tasks = _phases(task, experiment.changes, experiment.episodes, "changes")
    parents = _parents(experiment)

    setups: dict[str, CompiledSetup] = {}
    filled = experiment.model_dump() | {"task": _filled(experiment.task, task)}
    filled["changes"] = _as_parsed(experiment.changes, tasks)
    for table, name, team in _entries(experiment):
        where = f"{table}.{name}"
        agents = _agents(team, task.space(), where)
        generation = len(_lineage(name, parents)) - 1
        setup = Setup(
            tasks, agents, experiment.episodes, experiment.steps, experiment.seed, generation
        )
        if isinstance(team, Warmup):
            setup = _warmup(setup, team, where)
            filled[table][name]["changes"] = team.changes and _as_parsed(team.changes, setup.tasks)
        setups[name] = setup
        filled[table][name]["agents"] = list(map(_filled, team.agents, agents))

    manifest = Manifest(
        experiment=Experiment.parse(filled),
        task_version=task.version,
        phases=[Phase(episode=episode, fastest=task.fastest()) for episode, task in tasks.items()],
    )
    space = common_space(task for setup in setups.values() for task in setup.tasks.values())
    return Plan(manifest, space, setups, parents)


def _entries(experiment: Experiment) -> list[tuple[str, str, Team]]:
    warmups = [("warmups", name, warmup) for name, warmup in experiment.warmups.items()]
    return [*warmups, *(("teams", name, team) for name, team in experiment.teams.items())]


def _filled(given: Named, parsed: Task | Learner) -> dict[str, Any]:
    return {"name": given.name, **parsed.model_dump()}


def _as_parsed(changes: list[Change], tasks: dict[int, Task]) -> list[Change]:
    """Return `changes` with each value as the task has read it."""
    return [
        Change(
            episode=change.episode, task=tasks[change.episode].model_dump(include={*change.task})
        )
        for change in changes
    ]


def _phases(task: Task, changes: list[Change], episodes: int | None, where: str) -> dict[int, Task]:
    """Return the task by the episode from which it holds. Each change adds to the earlier ones."""
    phases, shape = {0: task}, _shape(task)
    for index, change in sorted(enumerate(changes), key=lambda pair: pair[1].episode):
        here = f"{where}[{index}]"
        if change.episode in phases:
            raise InstepError(f"{here}: two changes are at episode {change.episode}. Merge them.")
        if episodes is not None and change.episode >= episodes:
            raise InstepError(
                f"{here}.episode: {change.episode} never comes, as the last episode is "
                f"{episodes - 1}. Lower it, or raise `episodes`."
            )
        task = type(task).parse(task.model_dump() | change.task, f"{here}.task")
        if _shape(task) != shape:
            raise InstepError(
                f"{here}.task: a change cannot alter the number of seats, of actions, or of things "
                "observed. Keep as many pieces as in [task]."
            )
        phases[change.episode] = task
    return phases


def _shape(task: Task) -> Space:
    space = task.space()
    return replace(space, observation=(0,) * len(space.observation))


def _agents(team: Team, space: Space, where: str) -> list[Learner]:
    if len(team.agents) != space.seats:
        raise InstepError(
            f"{where}: the task has {space.seats} seats, and this lists {len(team.agents)}. "
            "Give one agent for each seat."
        )
    agents = []
    for seat, given in enumerate(team.agents):
        here = f"{where}[{seat}]"
        agent: Learner = AGENTS.load(given.name, here).parse(given.parameters, here)
        with located(here):
            agent.check(space)
        agents.append(agent)
    return agents


def _warmup(setup: CompiledSetup, warmup: Warmup, where: str) -> CompiledSetup:
    """Give a warm-up its own length and changes, where it has them."""
    if warmup.episodes is not None:
        tasks = {
            episode: task for episode, task in setup.tasks.items() if episode < warmup.episodes
        }
        setup = replace(setup, tasks=tasks, episodes=warmup.episodes, steps=None)
    if warmup.changes is not None:
        tasks = _phases(setup.tasks[0], warmup.changes, setup.episodes, f"{where}.changes")
        setup = replace(setup, tasks=tasks)
    return setup


def _parents(experiment: Experiment) -> dict[str, str]:
    if shared := sorted(experiment.warmups.keys() & experiment.teams.keys()):
        raise InstepError(f"warmups.{shared[0]}: a team has the same name. Rename one of them.")
    names = [*experiment.warmups, *experiment.teams]
    parents: dict[str, str] = {}
    for table, name, team in _entries(experiment):
        if team.start_from is None:
            continue
        where = f"{table}.{name}.start_from"
        if team.start_from not in names:
            advice = suggest(team.start_from, (other for other in names if other != name))
            raise InstepError(
                f"{where}: no team or warm-up is called {team.start_from!r}. {advice}"
            )
        if name in _lineage(team.start_from, parents):
            raise InstepError(f"{where}: {name!r} would start from itself. Break the circle.")
        parents[name] = team.start_from
    return parents


def _lineage(name: str, parents: dict[str, str]) -> list[str]:
    names = [name]
    while names[0] in parents:
        names.insert(0, parents[names[0]])
    return names
