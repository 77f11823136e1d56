"""What became of every promise in a log."""

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import Any, NamedTuple

from instep.core.errors import InstepError
from instep.counterparts.fitting import check_fit, unchecked, unread
from instep.counterparts.promises import Promise
from instep.counterparts.tracking import BROKEN, KEPT, OUTCOMES, PENDING, Job, Tracker, usual_limit
from instep.logs.log import Log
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
        if promise.deadline and not timed:
            raise InstepError(
                "there is a deadline, and the log has no times. Say where they are with "
                "--field time=NAME, or remove the deadline."
            )
        jobs = [*_jobs(log, clocks, promise)]
        usual = usual_limit([job.taken for _, job in jobs if job.taken])
        deadline = promise.deadline or usual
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
        notes += unchecked(promise, [job for _, job in jobs])
    notes += unread(finding.job for finding in found if finding.outcome == "silent")
    if not timed:
        notes.append("The log has no times (see --field time=NAME), so nothing is late.")
    return sorted(found, key=lambda finding: finding.job.since), notes


def _jobs(
    log: Log, clocks: Sequence[Sequence[float]], promise: Promise
) -> Iterator[tuple[str, Job]]:
    for (conversation, entries), clock in zip(log.dialogues, clocks, strict=True):
        tracker = Tracker(promise)
        for entry, time in zip(entries, clock, strict=True):
            tracker.add(entry, time)
        yield from ((conversation, job) for job in tracker.jobs)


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
