"""A2A task events, of the protocol's versions 0.3 and 1, as messages.

The task is the conversation, and what the client sends is a `request` or a `cancel`. Each
`artifact` is a message from the agent, and so is each change of state, under the state's name.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from instep.core.errors import InstepError
from instep.logs.records import Record, dig

Messages: TypeAlias = Iterator[tuple[int, Record]]  # each with its line

CLIENT = "client"
UNDER_WAY = ("submitted", "working", "unspecified", "unknown")

_WRAPPERS = ["event", "result", "params", "task", "message"]
_WRAPPERS += ["statusUpdate", "status_update", "artifactUpdate", "artifact_update"]


class Envelope(NamedTuple):
    """What a log says about an event, around it."""

    line: int = 0
    agent: Any = None
    time: Any = None
    deadline: Any = None
    call: Any = None  # the id that JSON-RPC gives a request and its responses


def opened(record: Any) -> tuple[Record, Any] | None:
    """Return the task, update or message in `record`, or else its JSON-RPC call, and that's id."""
    call: Record = {}
    for _ in _WRAPPERS:
        if not isinstance(record, Mapping):
            break
        is_message = "parts" in record and "role" in record
        if is_message or dig(record, ["status", "state"]) or dig(record, ["artifact", "parts"]):
            return record, call.get("id")
        call = record if "jsonrpc" in record else call
        record = next((record[key] for key in _WRAPPERS if key in record), None)
    return (call, call.get("id")) if call else None


@dataclass
class _Task:
    name: str
    agent: str
    status: tuple[str, Any] | None = None
    # An artifact may come in pieces, so it is told once the agent has stopped working.
    artifacts: dict[str, tuple[Envelope, list[Record]]] = field(default_factory=dict)

    def said(self, around: Envelope, performative: str, content: Any) -> tuple[int, Record]:
        is_clients = performative in ("request", "cancel")
        return around.line, {
            "conversation_id": self.name,
            "sender": CLIENT if is_clients else self.agent,
            "receiver": self.agent if is_clients else CLIENT,
            "performative": performative,
            "content": content,
            "time": around.time,
            "deadline": around.deadline if is_clients else None,
        }


class Events:
    """Reads one stream of events. What a snapshot or a retry repeats is told only once."""

    def __init__(self, agent: str) -> None:
        self._default = agent
        self._tasks: dict[str, _Task] = {}
        self._told: set[Hashable] = set()
        # A request has no task until it is answered, so it waits here, under each id that it has.
        self._held: dict[str, tuple[Envelope, Record]] = {}
        self._links: dict[Hashable, str] = {}

    def read(self, around: Envelope, event: Record) -> Messages:
        around = around._replace(
            agent=around.agent or dig(event, ["metadata", "agent"]),
            time=around.time or dig(event, ["status", "timestamp"]),
        )
        if "jsonrpc" in event:
            yield from self._call(around, event)
            return
        given = dig(event, ["taskId"]) or ("status" in event and event.get("id"))
        if not given and "parts" not in event:
            raise InstepError("this A2A event has no taskId.")
        name = str(given or _id(event, around))
        if not given and _is_users(event):
            self._held.setdefault(name, (around, event))
            self._links |= dict.fromkeys(_links(around, event), name)
            return
        requests = [(around, m) for m in _objects(event.get("history") or [event]) if _is_users(m)]
        if name not in self._tasks:
            held = self._answered(around, event)
            agent = around.agent or (held and held[0].agent) or self._default
            self._tasks[name] = _Task(name, str(agent))
            # If there is none, the log has only the agent's side.
            requests = [held, *requests] if held else requests or [(around, {})]
        task = self._tasks[name]
        for envelope, request in requests:
            if self._is_news(name, _id(request, envelope)):
                yield task.said(envelope, "request", _content(request))
        yield from self._replies(task, around, event, bool(given))

    def unfinished(self) -> Messages:
        """Yield what is still held when the stream ends."""
        for task in self._tasks.values():
            yield from self._delivered(task)
        for name, (around, request) in self._held.items():
            task = _Task(name, str(around.agent or self._default))
            yield task.said(around, "request", _content(request))

    def _answered(self, around: Envelope, event: Record) -> tuple[Envelope, Record] | None:
        names = (self._links.pop(link, "") for link in _links(around, event))
        return next(filter(None, (self._held.pop(name, None) for name in names)), None)

    def _call(self, around: Envelope, call: Record) -> Messages:
        """Of the calls that carry no event, only a cancellation and a request's error are news."""
        if "error" in call and (held := self._answered(around, {})):
            asked, request = held
            task = _Task(_id(request, asked), str(asked.agent or around.agent or self._default))
            yield task.said(asked, "request", _content(request))
            yield task.said(around, "failed", call["error"])
        about = self._tasks.get(str(dig(call, ["params", "id"])))
        if about and "cancel" in str(call.get("method")).lower():
            yield about.said(around, "cancel", None)

    def _replies(self, task: _Task, around: Envelope, event: Record, has_id: bool) -> Messages:
        for artifact in _objects(event.get("artifacts") or [event.get("artifact")]):
            name, parts = str(dig(artifact, ["artifactId"])), _objects(artifact.get("parts"))
            if event.get("append") and name in task.artifacts:
                task.artifacts[name][1].extend(parts)
            else:
                task.artifacts[name] = around, parts
        if state := dig(event, ["status", "state"]):
            state = str(state).lower().removeprefix("task_state_").replace("_", "-")
            status = state, _content(dig(event, ["status", "message"]))
            if state not in UNDER_WAY:
                yield from self._delivered(task)
            stamp = dig(event, ["status", "timestamp"]) or around.line
            if self._is_news(task.name, status, stamp) and task.status != status:
                task.status = status
                yield task.said(around, *status)
        is_reply = "parts" in event and not _is_users(event)
        if is_reply and self._is_news(task.name, _id(event, around)):
            yield task.said(around, "working" if has_id else "completed", _content(event))

    def _delivered(self, task: _Task) -> Messages:
        for name, (around, parts) in task.artifacts.items():
            if self._is_news(task.name, name, content := _content({"parts": parts}, "")):
                yield task.said(around, "artifact", content)
        task.artifacts = {}

    def _is_news(self, *identity: Any) -> bool:
        known = len(self._told)
        self._told.add(hash(repr(identity)))
        return len(self._told) > known


def _links(around: Envelope, event: Record) -> list[Hashable]:
    """Return the ids that a request and its first response share, the surest first."""
    messages = _objects(event.get("history") or [event])
    links = [("message", dig(message, ["messageId"])) for message in messages]
    links += [("call", around.call), ("context", dig(event, ["contextId"]))]
    return [(kind, str(value)) for kind, value in links if value is not None]


def _id(message: Record, around: Envelope) -> str:
    return str(dig(message, ["messageId"]) or f"line {around.line}")


def _is_users(message: Record) -> bool:
    return str(message.get("role")).lower() in ("user", "role_user")


def _content(holder: Any, between: str = "\n") -> Any:
    """Return the data or the joined text of a message or an artifact, or else a list of parts."""
    parts = [
        next((part[kind] for kind in ("data", "text") if kind in part), "(a file)")
        for part in _objects(dig(holder, ["parts"]))
    ]
    if parts and all(isinstance(part, str) for part in parts):
        return between.join(parts)
    return parts[0] if len(parts) == 1 else parts or None


def _objects(items: Any) -> list[Record]:
    return [item for item in items if isinstance(item, Mapping)] if isinstance(items, list) else []
