"""An agent that learns whom to give a job. It takes messages and reports, and sends nothing."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from instep.core.arrays import Array
from instep.core.errors import InstepError, suggest
from instep.counterparts import memory
from instep.counterparts.beliefs import ENDINGS
from instep.counterparts.features import features
from instep.counterparts.memory import Memory, Verdict
from instep.counterparts.promises import Promises, read_promises
from instep.counterparts.ranking import Candidate, ranked
from instep.counterparts.tracking import BROKEN, DECLINED, KEPT, PENDING, Job, Tracker, usual_limit
from instep.logs.content import as_content
from instep.logs.log import Entry
from instep.logs.reading import Readable, read_log
from instep.mining.model import Dealing

# What each outcome is worth, or a function of (request, counterpart, outcome) that says so.
Utility: TypeAlias = Mapping[str, float] | Callable[[Any, str, str], float]

USUAL_UTILITY = {KEPT: 1.0, DECLINED: 0.0} | dict.fromkeys(BROKEN, -1.0)
MAX_REMEMBERED = 10_000  # open conversations, and those whose outcome can still be changed
_MAX_CLOSED, _MAX_MESSAGES = 200, 64  # ended conversations that are kept, and messages of any one
_ENOUGH = 10  # fulfilled jobs, to tell how long one usually takes


class Experienced(Protocol):
    @property
    def dealings(self) -> list[Dealing]: ...


class Chooser:
    """Ranks counterparts for a request, from what became of their earlier promises.

    `utility` gives the worth of each outcome. `promises` and `deadline` are as for `audit`, and say
    how to read messages. With a `model`, it starts from the promises in that model's logs.
    """

    def __init__(
        self,
        utility: Utility = USUAL_UTILITY,
        *,
        model: Experienced | None = None,
        promises: Promises | None = None,
        deadline: str | float | None = None,
        seed: int = 0,
    ) -> None:
        self._utility = utility if callable(utility) else _table(utility)
        self._memory = Memory(read_promises(promises, deadline), abs(int(seed)))
        if model is not None and not model.dealings:
            raise InstepError(
                "this model's logs held no promises that ended. Learn it again with --promises."
            )
        for counterpart, request, outcome in model.dealings if model else ():
            self._memory.beliefs.add(features(request), counterpart, outcome)

    def rank(self, request: Any, candidates: Iterable[str] | None = None) -> list[Candidate]:
        """Return `candidates`, or all that it knows, in the order in which to try them."""
        beliefs = self._memory.beliefs
        if candidates is None:
            candidates = [name for field, _, name in beliefs.rows if not field]
        names = [candidates] if isinstance(candidates, str) else [*dict.fromkeys(candidates)]
        if not names or not all(isinstance(name, str) for name in names):
            raise InstepError("give the candidates as a list of one or more names.")
        self._memory.rankings += 1
        noise = np.random.default_rng([self._memory.seed, self._memory.rankings]).normal(
            size=len(names)
        )
        return ranked(
            beliefs, features(as_content(request)), names, self._worth(request, names), noise
        )

    def observe(self, messages: Readable) -> None:
        """Learn from a message or a log. One with no time is from now, and a repeat is ignored."""
        held, now = self._memory, time.time()
        for conversation, entries in read_log(messages).dialogues:
            said = held.open.get(conversation) or held.closed.get(conversation) or []
            for entry in entries:
                if not any(entry[:4] == old[:4] and entry.time in (None, old.time) for old in said):
                    held.messages += 1
                    when = now if entry.time is None else entry.time
                    said = [*said[-_MAX_MESSAGES:], entry._replace(time=when, number=held.messages)]
                    self._review(conversation, said, when)
            # Time has passed for the conversations that have been quiet longest, too.
            while held.open and not self._review(
                *next(iter(held.open.items())), said[-1].time or 0
            ):
                pass

    def expire(self, now: float | None = None) -> None:
        """Count each job that is past its deadline as silent. `now` is on the messages' clock."""
        for conversation, said in [*self._memory.open.items()]:
            self._review(conversation, said, time.time() if now is None else now)

    def report(
        self,
        counterpart: str,
        outcome: str | bool,
        request: Any = None,
        *,
        conversation: Any = None,
    ) -> None:
        """Say how a job turned out. With its `conversation`, this replaces what was believed."""
        ending = (
            (KEPT if outcome else "failed") if isinstance(outcome, bool | np.bool_) else outcome
        )
        if (ending := str(ending).lower()) not in ENDINGS:
            raise InstepError(f"{outcome!r} is not an outcome. {suggest(ending, ENDINGS)}")
        if not isinstance(counterpart, str):
            raise InstepError(f"a counterpart is a name, and not {counterpart!r}.")
        given = features(as_content(request))
        if conversation is None:
            self._memory.beliefs.add(given, counterpart, ending)
            return
        name = str(conversation)
        known = [
            (v.opening, v.features)
            for v in self._memory.verdicts.get(name, ())
            if v[0] == counterpart
        ]
        known += [
            (job.opening.number, features(job.opening.content))
            for job, _ in self._jobs(self._memory.open.get(name, []))
            if job.counterpart == counterpart
        ]
        if not known and request is None:
            raise InstepError(
                f"no job of {counterpart!r} is remembered in conversation {name!r}. Give its request."
            )
        opening, given = max(known, key=lambda job: job[0], default=(0, given))
        self._settle(name, Verdict(counterpart, opening, given, ending, 0, True))  # type: ignore[arg-type]

    def outcome(self, conversation: Any) -> str | None:
        """Return what became of the last job in a conversation, if that is remembered."""
        if (name := str(conversation)) in self._memory.open:
            return PENDING
        return verdicts[-1].outcome if (verdicts := self._memory.verdicts.get(name)) else None

    def save(self, path: str | PathLike[str]) -> None:
        memory.save(self._memory, Path(path).expanduser())

    @classmethod
    def load(cls, path: str | PathLike[str], utility: Utility = USUAL_UTILITY) -> Self:
        """Read a chooser that goes on as the saved one would have. The utility is not in the file."""
        chooser = cls(utility)
        chooser._memory = memory.load(Path(path).expanduser())
        return chooser

    def _worth(self, request: Any, names: list[str]) -> Array:
        if not callable(self._utility):
            return np.broadcast_to(self._utility, (len(names), len(ENDINGS)))
        return _finite([[self._utility(request, name, o) for o in ENDINGS] for name in names])

    def _jobs(self, said: list[Entry]) -> Iterator[tuple[Job, float | None]]:
        """Yield each job in a conversation, with its promise's deadline."""
        for promise in self._memory.promises:
            trackers: dict[frozenset[str], Tracker] = {}
            for entry in said:
                trackers.setdefault(frozenset(entry[:2]), Tracker(promise)).add(
                    entry, entry.time or 0
                )
            yield from ((job, promise.deadline) for t in trackers.values() for job in t.jobs)

    def _review(self, conversation: str, said: list[Entry], now: float) -> bool:
        """Learn from each job that has ended, and tell whether any has not."""
        held, is_open = self._memory, False
        usual = usual_limit(held.taken) if len(held.taken) >= _ENOUGH else None
        for job, deadline in self._jobs(said):
            if job.taken and job.last.number == held.messages and job.until == now:
                held.taken = [*held.taken[-_MAX_CLOSED:], job.taken]
            if (outcome := job.outcome(deadline or usual, now)) not in (None, PENDING):
                given = features(job.opening.content)
                self._settle(
                    conversation,
                    Verdict(job.counterpart, job.opening.number, given, outcome, 0, False),
                )  # type: ignore[arg-type]
            elif outcome:
                settled = held.verdicts.get(conversation, ())
                is_open |= all(verdict.opening != job.opening.number for verdict in settled)
        (held.closed if is_open else held.open).pop(conversation, None)
        _keep(
            held.open if is_open else held.closed,
            conversation,
            said,
            MAX_REMEMBERED if is_open else _MAX_CLOSED,
        )
        return is_open

    def _settle(self, conversation: str, new: Verdict) -> None:
        beliefs, verdicts = self._memory.beliefs, self._memory.verdicts.get(conversation, [])
        if old := next((verdict for verdict in verdicts if verdict[:2] == new[:2]), None):
            if not new.reported and (old.reported or old.outcome == new.outcome):
                return
            verdicts.remove(old)
        if old and old.outcome == new.outcome:
            new = new._replace(time=old.time)
        else:
            if old:
                beliefs.retract(old.features, old.counterpart, old.outcome, old.time)
            new = new._replace(time=beliefs.time)
            beliefs.add(new.features, new.counterpart, new.outcome)
        _keep(
            self._memory.verdicts, conversation, [*verdicts[-_MAX_MESSAGES:], new], MAX_REMEMBERED
        )

    def __repr__(self) -> str:
        beliefs = self._memory.beliefs
        return f"<Chooser with {beliefs.time:,} outcomes of {len(beliefs.everyone):,} counterparts>"


def _keep(latest: dict[str, Any], key: str, value: Any, most: int) -> None:
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > most:
        del latest[next(iter(latest))]


def _table(utility: Mapping[str, float]) -> Array:
    if not isinstance(utility, Mapping):
        raise InstepError(
            "`utility` is a dict by outcome, or a function of (request, counterpart, outcome)."
        )
    if unknown := next((name for name in utility if name not in ENDINGS), None):
        raise InstepError(
            f"utility: {unknown!r} is not an outcome. {suggest(str(unknown), ENDINGS)}"
        )
    return _finite([utility.get(outcome, 0) for outcome in ENDINGS])


def _finite(values: Any) -> Array:
    try:
        if np.all(np.abs(worth := np.array(values, float)) < 1e100):
            return worth
    except (TypeError, ValueError):
        pass
    raise InstepError("the utility of each outcome must be a finite number.")
