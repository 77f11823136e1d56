"""A2A task events, of the protocol's versions 0.3 and 1, as messages.

The task is the conversation, and what the client sends is a `request`. Each `artifact` is a message
from the agent, and so is each change of state, with the state as its performative.
"""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from instep.core.errors import InstepError
from instep.logs.records import Record, dig

CLIENT = "client"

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
    """Return the task, update or message inside `record`, with its JSON-RPC id."""
    call = None
    for _ in _WRAPPERS:
        if not isinstance(record, Mapping):
            break
        is_message = "parts" in record and "role" in record
        if is_message or dig(record, ["status", "state"]) or dig(record, ["artifact", "parts"]):
            return record, call
        call = record.get("id") if "jsonrpc" in record else call
        record = next((record[key] for key in _WRAPPERS if key in record), None)
    return None


class Events:
    """Reads one stream of events. What a snapshot or a retry repeats is told only once."""

    def __init__(self, agent: str) -> None:
        self._default = agent
        self._agents: dict[str, str] = {}  # by task
        self._states: dict[str, tuple[str, Any]] = {}
        self._told: set[Hashable] = set()
        # A request has no task until it is answered, so it waits here, under each id that it has.
        self._held: dict[str, tuple[Envelope, Record]] = {}
        self._links: dict[Hashable, str] = {}

    def read(self, around: Envelope, event: Record) -> Iterator[tuple[int, Record]]:
        around = around._replace(
            agent=around.agent or dig(event, ["metadata", "agent"]),
            time=around.time or dig(event, ["status", "timestamp"]),
        )
        task = dig(event, ["taskId"]) or ("status" in event and event.get("id"))
        if not task and "parts" not in event:
            raise InstepError("this A2A event has no taskId.")
        name = str(task or _id(event, around))
        if not task and _is_users(event):
            self._held.setdefault(name, (around, event))
            self._links |= dict.fromkeys(_links(around, event), name)
            return
        requests = [(around, m) for m in _objects(event.get("history") or [event]) if _is_users(m)]
        if name not in self._agents:
            linked = (self._links.pop(link, "") for link in _links(around, event))
            if held := next(filter(None, (self._held.pop(key, None) for key in linked)), None):
                requests.insert(0, held)
            self._agents[name] = str(around.agent or (held and held[0].agent) or self._default)
            requests = requests or [(around, {})]  # the log has only the agent's side
        for envelope, request in requests:
            if self._is_news(name, _id(request, envelope)):
                yield self._message(name, envelope, "request", _content(request))
        for performative, content in self._replies(name, around, event, bool(task)):
            yield self._message(name, around, performative, content)

    def unanswered(self) -> Iterator[tuple[int, Record]]:
        for name, (around, request) in self._held.items():
            self._agents[name] = str(around.agent or self._default)
            yield self._message(name, around, "request", _content(request))

    def _replies(
        self, name: str, around: Envelope, event: Record, has_task: bool
    ) -> Iterator[tuple[str, Any]]:
        for artifact in _objects(event.get("artifacts") or [event.get("artifact")]):
            content = _content(artifact)
            if self._is_news(name, dig(artifact, ["artifactId"]), content):
                yield "artifact", content
        if state := dig(event, ["status", "state"]):
            state = str(state).lower().removeprefix("task_state_").replace("_", "-")
            status = state, _content(dig(event, ["status", "message"]))
            stamp = dig(event, ["status", "timestamp"]) or around.line
            if self._is_news(name, status, stamp) and self._states.get(name) != status:
                self._states[name] = status
                yield status
        elif "parts" in event and not _is_users(event) and self._is_news(name, _id(event, around)):
            yield "working" if has_task else "completed", _content(event)

    def _is_news(self, *identity: Any) -> bool:
        known = len(self._told)
        self._told.add(repr(identity))
        return len(self._told) > known

    def _message(
        self, name: str, around: Envelope, performative: str, content: Any
    ) -> tuple[int, Record]:
        asks, agent = performative == "request", self._agents[name]
        return around.line, {
            "conversation_id": name,
            "sender": CLIENT if asks else agent,
            "receiver": agent if asks else CLIENT,
            "performative": performative,
            "content": content,
            "time": around.time,
            "deadline": around.deadline if asks else None,
        }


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


def _content(holder: Any) -> Any:
    """Return the data or text in the parts of a message or an artifact, as a list if several."""
    parts = [
        next((part[kind] for kind in ("data", "text") if kind in part), "(a file)")
        for part in _objects(dig(holder, ["parts"]))
    ]
    return parts[0] if len(parts) == 1 else parts or None


def _objects(items: Any) -> list[Record]:
    return [item for item in items if isinstance(item, Mapping)] if isinstance(items, list) else []
