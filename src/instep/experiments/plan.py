"""From an experiment's description to the trials to run. Every mistake is caught here."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, TypeAlias

from instep.core.errors import InstepError, located, suggest
from instep.core.registry import AGENTS, TASKS
from instep.core.society import Society
from instep.core.trial import AgentSettings, Setup, TaskSettings
from instep.experiments.description import Change, Experiment, Named, Team, Warmup, read
from instep.experiments.manifest import Manifest, Phase

AnySetup: TypeAlias = Setup[Any, Any]
Newcomers: TypeAlias = Mapping[int, Mapping[int, AgentSettings]]


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    setups: dict[str, AnySetup]  # for each warm-up and team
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
    task: TaskSettings = task_type.parse(experiment.task.parameters, "task")
    tasks = _phases(task, experiment.changes, experiment.episodes, "changes")
    parents, newcomers = _parents(experiment), _newcomers(experiment.changes, task)
    _check_kind(experiment, task)

    setups: dict[str, AnySetup] = {}
    filled = experiment.model_dump() | {"task": _filled(experiment.task, task)}
    filled["changes"] = _as_parsed(experiment.changes, tasks, newcomers)
    for table, name, team in _entries(experiment):
        where = f"{table}.{name}"
        agents = _agents(team, task, where)
        generation = len(_lineage(name, parents)) - 1
        setup = Setup(
            tasks,
            agents,
            experiment.episodes,
            experiment.steps,
            experiment.seed,
            generation,
            newcomers,
        )
        if isinstance(team, Warmup):
            setup = _warmup(setup, team, where)
            filled[table][name]["changes"] = team.changes and _as_parsed(
                team.changes, setup.tasks, {}
            )
        setups[name] = setup
        filled[table][name]["agents"] = list(map(_filled, team.agents, agents))

    manifest = Manifest(
        experiment=Experiment.parse(filled),
        task_version=task.version,
        measure=task.measure,
        phases=[Phase(episode=episode, fastest=task.fastest()) for episode, task in tasks.items()],
    )
    return Plan(manifest, setups, parents)


def _entries(experiment: Experiment) -> list[tuple[str, str, Team]]:
    warmups = [("warmups", name, warmup) for name, warmup in experiment.warmups.items()]
    return [*warmups, *(("teams", name, team) for name, team in experiment.teams.items())]


def _filled(given: Named, parsed: TaskSettings | AgentSettings) -> dict[str, Any]:
    return {"name": given.name, **parsed.model_dump()}


def _as_parsed(
    changes: list[Change], tasks: Mapping[int, TaskSettings], newcomers: Newcomers
) -> list[Any]:
    """Return `changes` with each value as it has been read."""
    return [
        {
            "episode": change.episode,
            "task": tasks[change.episode].model_dump(include={*change.task}),
            "seats": {
                k: _filled(given, newcomers[change.episode][k]) for k, given in change.seats.items()
            },
        }
        for change in changes
    ]


def _check_kind(experiment: Experiment, task: TaskSettings) -> None:
    """Refuse what only the other kind of task can do."""
    name, warmups = experiment.task.name, experiment.warmups.values()
    if not isinstance(task, Society):
        changes = [*experiment.changes, *(c for warmup in warmups for c in warmup.changes or ())]
        if any(change.seats for change in changes):
            raise InstepError(f"changes: the agents of {name} cannot be replaced. Remove `seats`.")
    elif experiment.steps is not None:
        raise InstepError(f"steps: {name} is played in whole rounds. Give `episodes` alone.")
    elif warmups or any(team.start_from for team in experiment.teams.values()):
        raise InstepError(f"a team of {name} cannot start from another. Remove `start_from`.")


def _phases(
    task: TaskSettings, changes: list[Change], episodes: int | None, where: str
) -> dict[int, TaskSettings]:
    """Return the task by the episode from which it holds. Each change adds to the earlier ones."""
    phases, shape = {0: task}, task.shape()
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
        if task.shape() != shape:
            raise InstepError(
                f"{here}.task: a change cannot alter the number of seats, of actions, or of things "
                "observed. Keep those as they are in [task]."
            )
        phases[change.episode] = task
    return phases


def _agents(team: Team, task: TaskSettings, where: str) -> list[AgentSettings]:
    if len(team.agents) != task.seats:
        raise InstepError(
            f"{where}: the task has {task.seats} seats, and this lists {len(team.agents)}. "
            "Give one agent for each seat."
        )
    return [_agent(given, task, f"{where}[{seat}]") for seat, given in enumerate(team.agents)]


def _agent(given: Named, task: TaskSettings, where: str) -> AgentSettings:
    agent = AGENTS.load(given.name, where, task.member).parse(given.parameters, where)
    with located(where):
        task.check(agent)
    return agent  # type: ignore[no-any-return]


def _newcomers(changes: list[Change], task: TaskSettings) -> Newcomers:
    newcomers: dict[int, dict[int, AgentSettings]] = {}
    for index, change in enumerate(changes):
        for seat, given in sorted(change.seats.items()):
            where = f"changes[{index}].seats.{seat}"
            if not 0 <= seat < task.seats:
                raise InstepError(f"{where}: the seats are 0 to {task.seats - 1}.")
            newcomers.setdefault(change.episode, {})[seat] = _agent(given, task, where)
    return newcomers


def _warmup(setup: AnySetup, warmup: Warmup, where: str) -> AnySetup:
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
