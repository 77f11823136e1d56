"""Runs a plan's trials on all cores, within a budget of memory."""

import gc
import logging
import math
import os
import threading
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from instep.core.errors import OutOfMemoryError, located
from instep.core.trial import Outcome
from instep.experiments import rows
from instep.experiments.engines import engines
from instep.experiments.memory import Account, Budget
from instep.experiments.plan import Plan
from instep.experiments.store import Reel, Run, Store

BATCH = 8  # trials in lock-step; more gains nothing

_log = logging.getLogger("instep")


class Job(NamedTuple):
    """Some trials of teams that all start, directly or not, from one team or warm-up."""

    trials: range
    teams: tuple[str, ...]
    largest_batch: int


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    """Tells `on_progress` the number of trials done, from the thread that calls `run`."""

    def __init__(
        self, plan: Plan, store: Store, budget: Budget, on_progress: Callable[[float], None]
    ) -> None:
        self._plan, self._store, self._budget = plan, store, budget
        self._on_progress, self._engines = on_progress, engines(plan.setups)
        self._stop = threading.Event()
        self._done: dict[int, float] = {}  # by thread, so that none needs a lock

    def run(self, workers: int, batch: int = BATCH) -> Run:
        """Run what the store lacks. When memory runs short, go on with fewer trials at once."""
        while jobs := _split(self._lacking(), workers, batch):
            try:
                self._attempt(jobs, workers)
                break
            except OutOfMemoryError:
                workers, batch = min(workers, len(jobs)), max(len(job.trials) for job in jobs)
                if workers == batch == 1:
                    raise
                workers, batch = (workers, batch // 2) if batch > 1 else (workers // 2, 1)
            _log.info("Memory is short. Going on with trials %d at a time.", workers * batch)
            gc.collect()  # the error's traceback holds the abandoned tables
        return self._store.complete()

    def _lacking(self) -> list[Job]:
        """Return the work that is left, in stretches of trials that lack the same teams."""
        experiment = self._plan.manifest.experiment
        finished = {team: self._store.finished(team) for team in experiment.teams}
        self._done = {0: sum(map(len, finished.values()))}
        self._on_progress(self._done[0])

        families: dict[str, list[str]] = {}
        for team in experiment.teams:
            families.setdefault(self._plan.lineage(team)[0], []).append(team)
        jobs = []
        for family in families.values():
            trials, largest = range(experiment.trials), self._largest_batch(family)
            lacking = (tuple(team for team in family if t not in finished[team]) for t in trials)
            for teams, same in groupby(lacking):
                length = sum(1 for _ in same)
                jobs.append(Job(trials[:length], teams, largest))
                trials = trials[length:]
        return [job for job in jobs if job.teams]

    def _largest_batch(self, teams: list[str]) -> int:
        names = (name for team in teams for name in self._plan.lineage(team))
        return min(self._engines[name].largest_batch for name in names)

    def _attempt(self, jobs: list[Job], workers: int) -> None:
        self._stop.clear()
        pool, used = ThreadPoolExecutor(workers), dict.fromkeys(self._engines.values())
        try:
            with closing(Account(self._budget)) as account:
                for engine in used:
                    engine.open(min(workers, len(jobs)), account.claim)
            pending = {
                pool.submit(self._train, self._plan.lineage(job.teams[0])[0], job) for job in jobs
            }
            while pending:
                done, pending = wait(pending, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
                self._on_progress(sum(self._done.copy().values()))
        except MemoryError:
            raise OutOfMemoryError(
                "the run stopped, because the system has no more memory."
            ) from None
        finally:
            self._stop.set()
            pool.shutdown(cancel_futures=True)
            for engine in used:
                engine.close()

    def _train(self, name: str, job: Job, starts: list[Any] | None = None) -> None:
        """Run the job's trials of one team or warm-up, and then of those that start from it."""
        plan = self._plan
        with closing(Account(self._budget)) as account:
            playing = self._engines[name].play(plan.setups[name], job.trials, starts, account.claim)
            with located(f"team {name!r}"):
                outcomes = self._finish(playing, counted=name in job.teams)
            if outcomes is None:
                return
            if name in job.teams:
                frame = rows.from_outcomes(job.trials, outcomes)
                reel = Reel(films=outcomes[0].films, exhibit=outcomes[0].exhibit)
                self._store.add(name, job.trials, frame, reel if job.trials[0] == 0 else None)
            for child, parent in plan.parents.items():
                if parent == name and any(child in plan.lineage(team) for team in job.teams):
                    self._train(child, job, [outcome.players for outcome in outcomes])

    def _finish(
        self, playing: Generator[float, None, list[Outcome]], counted: bool
    ) -> list[Outcome] | None:
        """Return the outcomes, or None if the run is stopped first."""
        before = self._done.get(thread := threading.get_ident(), 0)
        try:
            while not self._stop.is_set():
                self._done[thread] = before + next(playing) * counted
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        except BaseException:
            self._stop.set()  # before this thread takes up another job
            raise
        return None


def _split(stretches: list[Job], workers: int, batch: int) -> list[Job]:
    """Cut stretches into batches of at most `batch`, sized to keep every worker busy to the end."""
    total = sum(len(job.trials) for job in stretches)
    wanted = workers * math.ceil(total / (workers * batch))
    jobs = []
    for job in stretches:
        trials = job.trials
        shares = len(trials) * wanted / total, len(trials) / job.largest_batch
        count = min(len(trials), math.ceil(max(shares)))
        cuts = (len(trials) * k // count for k in range(count + 1))
        jobs += [job._replace(trials=trials[first:last]) for first, last in pairwise(cuts)]
    return jobs
