"""Telling the user where promises do not fit a log, before they accuse or excuse anyone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from instep.core.errors import InstepError, suggest
from instep.core.wording import brief, counted
from instep.counterparts.promises import Promise
from instep.counterparts.tracking import Job
from instep.logic.terms import show
from instep.logs.log import Log
from instep.logs.records import folded


def unchecked(promise: Promise, jobs: list[Job]) -> Iterator[str]:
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
                f"{missed[0].last.place} has {brief(show(missed[0].last.content), 200)}."
            )
        if missed:
            yield (
                f"`{condition}` could not be checked for {counted(len(missed), 'job')}, such as "
                f"the one fulfilled at {missed[0].last.place}."
            )


def unread(silent: Iterable[Job]) -> Iterator[str]:
    endings = Counter(
        job.last.performative
        for job in silent
        if job.last.sender == job.counterpart and not job.is_understood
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
        others = [brief(n, 40) for n in said if promise.roles.get(folded(n), set()) <= {"field"}]
        if others and not known & {*map(folded, promise.fulfils)}:
            raise InstepError(
                f"no message fulfils {promise.name!r}, as none is {promise.fulfils[0]!r}. Name the "
                f"one that does with --promises. {suggest(promise.fulfils[0], others[:12])}"
            )
        for name in [] if promise.is_preset else promise.declines + promise.fails + promise.waits:
            if folded(name) not in known and (
                close := get_close_matches(name.lower(), others, 1, 0.75)
            ):
                raise InstepError(f"no message is {name!r}. Did you mean {close[0]!r}?")
