"""From files, tables or dicts to a log."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from instep.core.bulk import in_bulk
from instep.core.errors import InstepError, located
from instep.frames.message import Message
from instep.logs.entries import Reading, Source
from instep.logs.formats import Records, read_file
from instep.logs.log import Dialogue, Entry, Log
from instep.logs.records import Parsed, party_key

# A file, messages as dicts, a data frame, or a list of any of those.
Readable: TypeAlias = "Log | str | PathLike[str] | Iterable[Any]"


@in_bulk()
def read_log(source: Readable, **options: Any) -> Log:
    """Read files (JSON Lines, CSV, Parquet, A2A events, FIPA-ACL), a data frame, or dicts.

    The options are `fields`, `drop`, `ignore`, `dates`, `encoding` and `skip_broken`.
    """
    if isinstance(source, Log) and not options:
        return source
    reading = Reading.parse(options) if options else _DEFAULTS
    found: list[tuple[str, Entry]] = []
    skipped: list[str] = []
    streamed: set[str] = set()
    for name, agent, records in _sources(source, reading):
        reader = Source(name, reading, skipped, agent)
        read = reader.entries(records)
        found += read if reader.streamed else _oldest_first(read)
        streamed |= reader.streamed
    dialogues = _dialogues(_with_names_unified(found))
    for conversation, entries in dialogues:
        if conversation not in streamed and all(entry.time is not None for entry in entries):
            entries.sort(key=attrgetter("time"))
    return Log(dialogues, skipped, tuple(reading.drop), tuple(reading.ignore), bool(streamed))


_DEFAULTS = Reading.model_construct()


def _sources(source: Any, reading: Reading) -> Iterator[tuple[str, str, Iterable[tuple[int, Any]]]]:
    """Yield each source's name for a record, the agent that it may be about, and its records."""
    if hasattr(source, "iter_rows"):  # Polars
        source = source.iter_rows(named=True)
    elif hasattr(source, "to_dict") and hasattr(source, "columns"):  # pandas
        source = source.to_dict("records")
    if isinstance(source, str | PathLike | Mapping | Message):
        source = [source]
    if not isinstance(source, Iterable):
        raise InstepError(
            f"a log is a file, or messages as dicts, and not {type(source).__name__}."
        )
    items = list(source)
    if not items or not all(isinstance(item, str | PathLike) for item in items):
        yield "message", "agent", enumerate(map(_as_record, items), 1)
        return
    for path in dict.fromkeys(Path(item).expanduser() for item in items):
        with located(path):
            unit, records = read_file(path, reading.fields, reading.encoding)
        yield f"{path}: {unit}", path.stem, _located(path, records)


def _as_record(item: Any) -> Any:
    return item._asdict() | {"content": Parsed(item.content)} if isinstance(item, Message) else item


def _located(path: Path, records: Records) -> Records:
    with located(path):
        yield from records


def _with_names_unified(found: list[tuple[str, Entry]]) -> Iterable[tuple[str, Entry]]:
    """Give a party one spelling, its commonest. Split `a; b` if either is known to be a party."""
    senders = Counter(entry.sender for _, entry in found)
    names = senders + Counter(entry.receiver for _, entry in found)
    usual = {party_key(name): name for name, _ in reversed(names.most_common())}
    known = {*map(party_key, senders)}

    def meant(name: str) -> list[str]:
        parts = [part.strip() for part in re.split("[,;|]", name) if part.strip()]
        if party_key(name) in known or not any(party_key(part) in known for part in parts):
            parts = [name]
        return [usual.setdefault(party_key(part), part) for part in parts]

    meanings = {name: meant(name) for name in names}
    if all(meaning == [name] for name, meaning in meanings.items()):
        return found
    return (
        (conversation, entry._replace(sender=sender, receiver=receiver))
        for conversation, entry in found
        for sender in meanings[entry.sender]
        for receiver in meanings[entry.receiver]
        if receiver != sender
    )


def _oldest_first(found: list[tuple[str, Entry]]) -> list[tuple[str, Entry]]:
    """An export with the newest first has messages of the same time in reverse too."""
    latest: dict[str, float] = {}
    falls = rises = 0
    for conversation, entry in found:
        if (time := entry.time) is not None:
            before, latest[conversation] = latest.get(conversation, time), time
            falls, rises = falls + (time < before), rises + (time > before)
    return found[::-1] if falls > 9 * rises + 1 else found


def _dialogues(found: Iterable[tuple[str, Entry]]) -> list[Dialogue]:
    """A conversation among several parties is one dialogue for each pair."""
    pairs: dict[tuple[str, str, str], list[Entry]] = {}
    for conversation, entry in found:
        one, other = entry[:2]
        key = (conversation, one, other) if one < other else (conversation, other, one)
        pairs.setdefault(key, []).append(entry)
    return [Dialogue(key[0], entries) for key, entries in pairs.items()]
