"""From messages and reports, as they come, to the outcomes that a chooser learns from."""

from collections.abc import Iterator
from typing import Any

from instep.core.errors import InstepError
from instep.counterparts.features import features
from instep.counterparts.memory import Memory, Verdict
from instep.counterparts.tracking import PENDING, Job, Tracker, usual_limit
from instep.logs.log import Entry
from instep.logs.records import folded, party_key

MAX_REMEMBERED = 10_000  # open conversations, and those whose outcome can still be changed
_MAX_CLOSED = 200  # ended conversations, in which a late message still counts
_MAX_MESSAGES, _MAX_TIMES = 64, 200  # kept of a conversation, and of the times that jobs took
_ENOUGH = 10  # jobs, to tell how long one usually takes; or messages, to tell that none is read


class Casebook:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def hear(self, conversation: str, entry: Entry, time: float) -> None:
        """Take a message. It is from `time`, which it need not say itself."""
        held = self._memory
        said = held.open.get(conversation) or held.closed.get(conversation) or []
        if any(entry[:4] == old[:4] and entry.time in (None, old.time) for old in said):
            return
        held.messages += 1
        entry = entry._replace(time=time, number=held.messages)
        self._review(conversation, [*self._shortened(said), entry], time, entry)
        # Time has passed for the conversations that have been quiet longest, too.
        while held.open and not self._review(*next(iter(held.open.items())), time):
            pass
        if held.messages >= _ENOUGH and not (held.open or held.verdicts or held.beliefs.time):
            self._require_an_opening()

    def expire(self, now: float) -> None:
        for conversation, said in [*self._memory.open.items()]:
            self._review(conversation, said, now)

    def report(self, conversation: str, counterpart: str, outcome: str, request: Any) -> None:
        """Overrule the outcome of a counterpart's latest job. `request` is a term, if known."""
        held = self._memory
        jobs = [_about(job) for job, _ in self._jobs(held.open.get(conversation, []))]
        jobs += [verdict[:3] for verdict in held.verdicts.get(conversation, ())]
        theirs = [job for job in jobs if party_key(job[0]) == party_key(counterpart)]
        if not theirs and request is None:
            raise InstepError(
                f"no job of {counterpart!r} is remembered in {conversation!r}. Give its request."
            )
        latest = max(theirs, key=lambda job: job[1], default=(counterpart, 0, features(request)))
        self._settle(conversation, Verdict(*latest, outcome, reported=True))
        if said := held.open.get(conversation):
            self._review(conversation, said, said[-1].time or 0)

    def outcome(self, conversation: str) -> str | None:
        if conversation in self._memory.open:
            return PENDING
        verdicts = self._memory.verdicts.get(conversation)
        return verdicts[-1].outcome if verdicts else None

    def _parts(self, entry: Entry) -> set[str]:
        name = folded(entry.performative)
        return {role for each in self._memory.promises for role in each.roles.get(name, ())}

    def _shortened(self, said: list[Entry]) -> list[Entry]:
        """Make room by forgetting a report of progress from the middle, or else the oldest."""
        if len(said) < _MAX_MESSAGES:
            return said
        idle = [entry for entry in said if self._parts(entry) <= {"field"}] or said[:1]
        return [entry for entry in said if entry is not idle[len(idle) // 2]]

    def _require_an_opening(self) -> None:
        heard = [entry for said in self._memory.closed.values() for entry in said]
        if not any("opens" in self._parts(entry) for entry in heard):
            raise InstepError(
                f"none of the {len(heard)} messages so far opens a promise, so there is nothing to "
                "learn from them. Describe your promises with `promises=`."
            )

    def _jobs(self, said: list[Entry]) -> Iterator[tuple[Job, float | None]]:
        """Yield each job in a conversation, with its promise's deadline."""
        for promise in self._memory.promises:
            trackers: dict[frozenset[str], Tracker] = {}
            for entry in said:
                tracker = trackers.setdefault(frozenset(entry[:2]), Tracker(promise))
                tracker.add(entry, entry.time or 0)
            yield from ((job, promise.deadline) for t in trackers.values() for job in t.jobs)

    def _review(
        self, conversation: str, said: list[Entry], now: float, news: Entry | None = None
    ) -> bool:
        """Learn from each job that has ended, and tell whether any has not."""
        held, is_open = self._memory, False
        usual = usual_limit(held.taken) if len(held.taken) >= _ENOUGH else None
        for job, deadline in self._jobs(said):
            if job.taken and job.last is news:
                held.taken = [*held.taken[-_MAX_TIMES:], job.taken]
            outcome = job.outcome(deadline or usual, now)
            if outcome == PENDING:
                settled = held.verdicts.get(conversation, ())
                is_open |= all(verdict.opening != job.opening.number for verdict in settled)
            elif outcome:
                self._settle(conversation, Verdict(*_about(job), outcome))
        if not is_open:
            held.open.pop(conversation, None)
            _keep(held.closed, conversation, said, _MAX_CLOSED)
        elif news:
            held.closed.pop(conversation, None)
            _keep(held.open, conversation, said, MAX_REMEMBERED)
        return is_open

    def _settle(self, conversation: str, new: Verdict) -> None:
        beliefs, verdicts = self._memory.beliefs, self._memory.verdicts.get(conversation, [])
        old = next((verdict for verdict in verdicts if verdict[:2] == new[:2]), None)
        if old and not new.reported and (old.reported or old.outcome == new.outcome):
            return
        if old and old.outcome == new.outcome:
            new = new._replace(time=old.time)
        else:
            if old:
                beliefs.retract(old.features, old.counterpart, old.outcome, old.time)
            new = new._replace(time=beliefs.time)
            beliefs.add(new.features, new.counterpart, new.outcome)
        others = [verdict for verdict in verdicts[-_MAX_MESSAGES:] if verdict is not old]
        _keep(self._memory.verdicts, conversation, [*others, new], MAX_REMEMBERED)


def _about(job: Job) -> tuple[str, int, dict[str, str]]:
    return job.counterpart, job.opening.number, features(job.opening.content)


def _keep(latest: dict[str, Any], key: str, value: Any, most: int) -> None:
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > most:
        del latest[next(iter(latest))]
