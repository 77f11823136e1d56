"""What became of every promise in a log."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from math import sqrt
from typing import Any, NamedTuple

from instep.core.errors import InstepError, suggest
from instep.core.wording import brief, counted
from instep.counterparts.promises import Promise
from instep.counterparts.tracking import BROKEN, KEPT, OUTCOMES, PENDING, Job, Tracker, usual_limit
from instep.logs.log import Log
from instep.logs.records import folded
from instep.logs.times import spoken
from instep.mining.model import Dealing

MAX_DEALINGS = 5_000  # that a model holds
_Z = 1.959964  # for 95%


class Finding(NamedTuple):
    conversation: str
    promise: str
    job: Job
    outcome: str

    def as_dict(self) -> dict[str, Any]:
        return {
            "conversation_id": self.conversation,
            "counterpart": self.job.counterpart,
            "promise": self.promise,
            "outcome": self.outcome,
            "opened": self.job.opening.place,
            "last": self.job.last.place,
            "breach": self.job.breach,
        }


def findings(log: Log, promises: Sequence[Promise]) -> tuple[list[Finding], list[str]]:
    """Return each promise's outcome, the oldest first, and notes on how they were judged."""
    timed = any(entry.time is not None for _, entries in log.dialogues for entry in entries)
    clocks = [d.clock(0) if timed else [e.number for e in d.entries] for d in log.dialogues]
    now = max((max(clock) for clock in clocks), default=0)
    found, notes = [], []
    for promise in promises:
        jobs = [*_jobs(log, clocks, promise)]
        usual = usual_limit([job.taken for _, job in jobs if job.taken])
        deadline = promise.deadline if timed and promise.deadline else usual
        for conversation, job in jobs:
            if not timed:  # lines tell how long ago, but not how long it took
                job.due, job.until = None, job.since
            if outcome := job.outcome(deadline, now):
                found.append(Finding(conversation, promise.name, job, outcome))
        if timed and not promise.deadline and any(job.due is None for _, job in jobs):
            limit = f"{spoken(deadline)}, which is far beyond the usual" if deadline else "none"
            notes.append(
                f"Where a message sets no deadline, it is {limit}. Set one with --deadline."
            )
        notes += _unchecked(promise, [job for _, job in jobs])
    notes += _unread(found)
    if not timed:
        notes.append(
            "The log has no times, so nothing is late, and only its last jobs are pending."
        )
    return sorted(found, key=lambda finding: finding.job.since), notes


def _jobs(
    log: Log, clocks: Sequence[Sequence[float]], promise: Promise
) -> Iterator[tuple[str, Job]]:
    for (conversation, entries), clock in zip(log.dialogues, clocks, strict=True):
        tracker = Tracker(promise)
        for entry, time in zip(entries, clock, strict=True):
            tracker.add(entry, time)
        yield from ((conversation, job) for job in tracker.jobs)


def _unchecked(promise: Promise, jobs: list[Job]) -> Iterator[str]:
    fulfilled = [job for job in jobs if job.ending == "fulfils"]
    if promise.is_preset:  # whose conditions are for whichever fields a log may have
        if fulfilled:
            compared = sum(bool(job.checked) for job in fulfilled)
            share = f"{compared:,} of {len(fulfilled):,}"
            yield f"An invoice and a quote were found in {share} fulfilled jobs."
        if missed := [job for job in fulfilled if job.is_checkable and not job.checked]:
            yield (
                f"A price is not one number in {counted(len(missed), 'job')}, such as the one "
                f"fulfilled at {missed[0].last.place}, and so was not checked."
            )
        return
    for condition in promise.conditions:
        missed = [job for job in fulfilled if condition not in job.checked]
        if missed and len(missed) == len(fulfilled):
            raise InstepError(
                f"`{condition}` could never be checked: a field is missing, or is not one number. "
                f"Compare it with the messages up to {missed[0].last.place}."
            )
        if missed:
            yield (
                f"`{condition}` could not be checked for {counted(len(missed), 'job')}, such as "
                f"the one fulfilled at {missed[0].last.place}."
            )


def _unread(found: list[Finding]) -> Iterator[str]:
    endings = Counter(
        job.last.performative
        for *_, job, outcome in found
        if outcome == "silent" and job.last.sender == job.counterpart and not job.is_understood
    )
    for performative, count in endings.most_common(3):
        yield (
            f"In {counted(count, 'silent job')} the counterpart last said "
            f"{brief(performative, 40)!r}, which no promise mentions."
        )


def check_fit(log: Log, promises: Sequence[Promise]) -> None:
    """Refuse promises that this log cannot open or keep, which would make everyone look silent."""
    said = Counter(entry.performative for _, entries in log.dialogues for entry in entries)
    known = {*map(folded, said)}
    fitting = [p for p in promises if known & {*map(folded, p.opens)}]
    if not fitting:
        opens = dict.fromkeys(promises[0].opens)
        raise InstepError(
            f"no message opens a promise, as none is {' or '.join(map(repr, opens))}. The log has "
            f"{brief(', '.join(name for name, _ in said.most_common(12)), 200) or 'no messages'}. "
            "Describe yours in a file for --promises."
        )
    for promise in fitting:
        unread = [brief(n, 40) for n in said if promise.roles.get(folded(n), set()) <= {"field"}]
        if unread and not known & {*map(folded, promise.fulfils)}:
            raise InstepError(
                f"no message fulfils {promise.name!r}, as none is {promise.fulfils[0]!r}. Name the "
                f"one that does with --promises. {suggest(promise.fulfils[0], unread[:12])}"
            )
        for name in [] if promise.is_preset else promise.declines + promise.fails + promise.waits:
            if folded(name) not in known and (
                close := get_close_matches(name.lower(), unread, 1, 0.75)
            ):
                raise InstepError(f"no message is {name!r}. Did you mean {close[0]!r}?")


def dealings(
    log: Log, promises: Sequence[Promise], earlier: list[Dealing], strict: bool
) -> list[Dealing]:
    """Return the latest promises that ended. A log that has none is a mistake only if `strict`."""
    try:
        check_fit(log, promises)
    except InstepError:
        if strict:
            raise
        return earlier
    ended = (f for f in findings(log, promises)[0] if f.outcome != PENDING)
    known = [*earlier, *(Dealing(job.counterpart, job.opening.content, o) for *_, job, o in ended)]
    # Each counterpart keeps its share, however long ago it was last used.
    names = {dealing.counterpart for dealing in known}
    room = dict.fromkeys(names, max(MAX_DEALINGS // max(len(names), 1), 10))
    latest = []
    for dealing in reversed(known):
        room[dealing.counterpart] -= 1
        latest += [dealing] if room[dealing.counterpart] >= 0 else []
    return latest[: 4 * MAX_DEALINGS][::-1]


def by_counterpart(found: Sequence[Finding]) -> dict[str, dict[str, Any]]:
    """Return the counts and the reliability of each, the surest to be reliable first."""
    behind: dict[str, dict[str, list[str]]] = {}
    for conversation, _, job, outcome in found:
        if job.counterpart not in behind:
            behind[job.counterpart] = {name: [] for name in OUTCOMES}
        behind[job.counterpart][outcome].append(conversation)
    records: dict[str, dict[str, Any]] = {}
    for name, conversations in sorted(behind.items()):
        counts = {outcome: len(each) for outcome, each in conversations.items()}
        judged = counts[KEPT] + sum(counts[outcome] for outcome in BROKEN)
        records[name] = counts | {
            "reliability": counts[KEPT] / judged if judged else None,
            "interval": wilson(counts[KEPT], judged),
            "conversations": conversations,
        }
    return dict(sorted(records.items(), key=lambda item: -item[1]["interval"][0]))


def wilson(kept: int, judged: int) -> list[float]:
    """Return Wilson's 95% interval for a share."""
    if not judged:
        return [0.0, 1.0]
    middle, half = kept + _Z**2 / 2, _Z * sqrt(kept * (judged - kept) / judged + _Z**2 / 4)
    return [
        max(0.0, (middle - half) / (judged + _Z**2)),
        min(1.0, (middle + half) / (judged + _Z**2)),
    ]
