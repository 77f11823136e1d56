"""From an experiment's description to the trials to run. Every mistake is caught here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from instep.core.errors import InstepError, located, suggest
from instep.core.society import Society
from instep.core.trial import AgentSettings, Setup, TaskSettings
from instep.experiments.description import Change, Experiment, Seated, Team, Warmup, read
from instep.experiments.loading import Loader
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
    if isinstance(source, Mapping):
        return _Planner(Experiment.parse(read(source)), Path()).plan()
    with located(source):
        return _Planner(Experiment.parse(read(source)), Path(source).expanduser().parent).plan()


class _Planner:
    def __init__(self, experiment: Experiment, folder: Path) -> None:
        self._experiment, self._load = experiment, Loader(folder)
        self._task = self._load.task(experiment.task, "task")

    def plan(self) -> Plan:
        experiment, task = self._experiment, self._task
        tasks = self._phases(experiment.changes, experiment.episodes, "changes")
        parents, newcomers = _parents(experiment), self._newcomers()
        _check_kind(experiment, task)

        setups: dict[str, AnySetup] = {}
        filled: dict[str, Any] = dict(experiment) | {"warmups": {}, "teams": {}}
        filled["task"] = self._load.described({"name": experiment.task.name, **task.model_dump()})
        filled["changes"] = self._as_parsed(experiment.changes, tasks, newcomers)
        for table, name, team in _entries(experiment):
            where = f"{table}.{name}"
            setup = Setup(
                tasks,
                agents := self._agents(team, where),
                experiment.episodes,
                experiment.steps,
                experiment.seed,
                generation=len(_lineage(name, parents)) - 1,
                newcomers=newcomers,
                followed=name in parents.values(),
            )
            entry = dict(team) | {"agents": list(map(self._filled, team.agents, agents))}
            if isinstance(team, Warmup):
                setup = self._warmup(setup, team, where)
                entry["changes"] = team.changes and self._as_parsed(team.changes, setup.tasks, {})
            setups[name], filled[table][name] = setup, entry
        for table, name, _ in _entries(experiment):
            if name in parents:
                _check_heirs(setups[name], setups[parents[name]], f"{table}.{name}")

        manifest = Manifest(
            experiment=Experiment.parse(filled),
            task_version=task.version,
            measure=task.measure,
            social=isinstance(task, Society),
            sources=self._load.sources,
            phases=[Phase(episode=first, fastest=task.fastest()) for first, task in tasks.items()],
        )
        return Plan(manifest, setups, parents)

    def _filled(self, given: Seated, agent: AgentSettings) -> Any:
        state = {} if given.state is None else {"state": given.state}
        return self._load.described({"name": given.name, **agent.described(), **state})

    def _as_parsed(
        self, changes: list[Change], tasks: Mapping[int, TaskSettings], newcomers: Newcomers
    ) -> list[Any]:
        """Return `changes` with each value as it has been read."""
        return [
            {
                "episode": at,
                "task": self._load.described(tasks[at].model_dump(include={*change.task})),
                "seats": {k: self._filled(v, newcomers[at][k]) for k, v in change.seats.items()},
            }
            for change in changes
            for at in [change.episode]
        ]

    def _phases(
        self, changes: list[Change], episodes: int | None, where: str
    ) -> dict[int, TaskSettings]:
        """Return the task by the episode from which it holds. Each change adds to the last."""
        phases = {0: (task := self._task)}
        for index, change in sorted(enumerate(changes), key=lambda pair: pair[1].episode):
            here = f"{where}[{index}]"
            if change.episode in phases:
                raise InstepError(
                    f"{here}: two changes are at episode {change.episode}. Merge them."
                )
            if episodes is not None and change.episode >= episodes:
                raise InstepError(
                    f"{here}.episode: {change.episode} never comes, as the last episode is "
                    f"{episodes - 1}. Lower it, or raise `episodes`."
                )
            task = self._load.inspected(task.changed(change.task, f"{here}.task"), f"{here}.task")
            if task.shape() != self._task.shape():
                raise InstepError(
                    f"{here}.task: a change cannot alter the number of seats, of actions, or of "
                    "things observed. Keep those as they are in [task]."
                )
            phases[change.episode] = task
        return phases

    def _agents(self, team: Team, where: str) -> list[AgentSettings]:
        if len(team.agents) != (seats := self._task.seat_count):
            raise InstepError(
                f"{where}: the task has {seats} seat{'s' * (seats > 1)}, and this lists "
                f"{len(team.agents)}. Give one agent for each seat."
            )
        return [self._load.agent(a, self._task, f"{where}[{k}]") for k, a in enumerate(team.agents)]

    def _newcomers(self) -> Newcomers:
        newcomers: dict[int, dict[int, AgentSettings]] = {}
        for index, change in enumerate(self._experiment.changes):
            for seat, given in sorted(change.seats.items()):
                where = f"changes[{index}].seats.{seat}"
                if not 0 <= seat < self._task.seat_count:
                    raise InstepError(f"{where}: the seats are 0 to {self._task.seat_count - 1}.")
                agent = self._load.agent(given, self._task, where)
                newcomers.setdefault(change.episode, {})[seat] = agent
        return newcomers

    def _warmup(self, setup: AnySetup, warmup: Warmup, where: str) -> AnySetup:
        """Give a warm-up its own length and changes, where it has them."""
        if (episodes := warmup.episodes) is not None:
            tasks = {first: task for first, task in setup.tasks.items() if first < episodes}
            setup = replace(setup, tasks=tasks, episodes=episodes, steps=None)
        if warmup.changes is not None:
            tasks = self._phases(warmup.changes, setup.episodes, f"{where}.changes")
            setup = replace(setup, tasks=tasks)
        return setup


def _entries(experiment: Experiment) -> list[tuple[str, str, Team]]:
    warmups = [("warmups", name, warmup) for name, warmup in experiment.warmups.items()]
    return [*warmups, *(("teams", name, team) for name, team in experiment.teams.items())]


def _check_heirs(setup: AnySetup, earlier: AnySetup, where: str) -> None:
    """A seat starts afresh only where one of the two agents has nothing to remember."""
    for seat, (agent, before) in enumerate(zip(setup.agents, earlier.agents, strict=True)):
        same = agent.can_follow(before) and agent.state is before.state
        if agent.observes and before.observes and not same:
            raise InstepError(
                f"{where}[{seat}]: this agent cannot use what the one in `start_from` has learned. "
                "Give the seat the same kind of learner, and the same `state`, in both."
            )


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
