"""From files, tables or dicts to a log."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from instep.core.errors import InstepError, located
from instep.frames.message import Message
from instep.logs.entries import Reading, Source
from instep.logs.formats import Records, read_file
from instep.logs.log import Dialogue, Entry, Log
from instep.logs.records import Parsed

# A file, messages as dicts, a data frame, or a list of any of those.
Readable: TypeAlias = "Log | str | PathLike[str] | Iterable[Any]"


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
        found += reader.entries(records)
        streamed |= reader.streamed
    dialogues = _dialogues(_with_names_unified(found))
    for conversation, entries in dialogues:
        if conversation not in streamed and all(entry.time is not None for entry in entries):
            entries.sort(key=attrgetter("time"))
    return Log(dialogues, skipped, tuple(reading.drop), tuple(reading.ignore))


_DEFAULTS = Reading.model_construct()


def _sources(source: Any, reading: Reading) -> Iterator[tuple[str, str, Iterable[tuple[int, Any]]]]:
    """Yield what to call each source's records, the agent that they may be from, and the records."""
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
    usual = {name.casefold(): name for name, _ in reversed(names.most_common())}
    known = {name.casefold() for name in senders}

    def meant(name: str) -> list[str]:
        parts = [part.strip() for part in re.split("[,;|]", name) if part.strip()]
        if name.casefold() in known or not any(part.casefold() in known for part in parts):
            parts = [name]
        return [usual.setdefault(part.casefold(), part) for part in parts]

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


def _dialogues(found: Iterable[tuple[str, Entry]]) -> list[Dialogue]:
    """A conversation among several parties is one dialogue for each pair."""
    pairs: dict[tuple[str, str, str], list[Entry]] = {}
    for conversation, entry in found:
        one, other = entry[:2]
        key = (conversation, one, other) if one < other else (conversation, other, one)
        pairs.setdefault(key, []).append(entry)
    return [Dialogue(key[0], entries) for key, entries in pairs.items()]
