"""Giving jobs to real agents through the A2A SDK, with a `Chooser` to decide who gets each."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from instep.core.errors import InstepError
from instep.counterparts.casebook import MAX_REMEMBERED
from instep.counterparts.chooser import Chooser, Experienced, Utility
from instep.counterparts.promises import Promises
from instep.counterparts.tracking import DECLINED
from instep.logs.a2a import CLIENT, UNDER_WAY, Envelope, Events, opened
from instep.logs.content import as_content
from instep.logs.times import duration

try:
    import httpx
    from a2a.client import Client, ClientConfig, create_client
    from a2a.helpers import new_data_part, new_text_part
    from a2a.types import CancelTaskRequest, GetTaskRequest, Message, Role, SendMessageRequest
    from a2a.utils.errors import A2AError
    from google.protobuf.json_format import MessageToDict, ParseError
except ImportError:
    raise InstepError("a Broker needs the A2A SDK. Install the extra `instep[a2a]`.") from None

_UNDER_WAY = (None, *UNDER_WAY)
_GRACE = 2.0  # seconds, for an agent to take a cancellation
_MAX_EVENTS = 10_000  # of one turn


@dataclass
class Job:
    """A request, and what one agent has made of it."""

    id: str
    agent: str
    outcome: str | None = None  # as the chooser judges it; "pending" if the agent needs an answer
    state: str | None = None  # the task's last, in A2A's words
    message: Any = None  # what came with that state
    artifacts: list[Any] = field(default_factory=list, repr=False)
    task: dict[str, str] = field(default_factory=dict, repr=False)  # its ids at the agent
    was_sent: bool = field(default=False, repr=False)

    @property
    def result(self) -> Any:
        """Of a completed task: its artifact, a list if there are several, or else its message."""
        if self.state != "completed":
            return None
        return self.artifacts[0] if len(self.artifacts) == 1 else self.artifacts or self.message


class Broker:
    """Use it with `async with`. `agents` gives each one's address, under a name of your choice.

    An agent gets `concurrency` jobs at once, and `timeout` for each of its turns. What is learned
    is kept in the file `memory`, and every message is added to the file `log`. `http` is an
    `httpx.AsyncClient` of your own.
    """

    def __init__(
        self,
        agents: Mapping[str, str],
        utility: Utility | None = None,
        *,
        memory: str | PathLike[str] | None = None,
        log: str | PathLike[str] | None = None,
        timeout: str | float = 60,
        concurrency: int = 16,
        model: Experienced | None = None,
        promises: Promises = "a2a",
        deadline: str | float | None = None,
        http: httpx.AsyncClient | None = None,
    ) -> None:
        if not isinstance(agents, Mapping) or not agents or CLIENT in map(str.lower, agents):
            raise InstepError(f"give each agent's address under a name, which is not {CLIENT!r}.")
        self._addresses = {name: _base(address) for name, address in agents.items()}
        self._places = {name: asyncio.Semaphore(max(concurrency, 1)) for name in agents}
        self._timeout = duration(timeout)
        self._deadline = min(duration(deadline or timeout), self._timeout)
        self._memory, self._log = (Path(p).expanduser() if p else None for p in (memory, log))
        self._held = ExitStack()
        if self._memory:
            self._memory.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._held.enter_context(FileLock(f"{self._memory}.lock", blocking=False))
            except Timeout:
                raise InstepError(f"another Broker is using {self._memory}.") from None
        with self._held:
            if self._memory and self._memory.exists() and self._memory.stat().st_size:
                self.chooser = Chooser.load(self._memory, utility)
            else:
                self.chooser = Chooser(utility, model=model, promises=promises)
            self._held = self._held.pop_all()
        self._own_http = http is None
        self._http = http or httpx.AsyncClient(
            timeout=None, limits=httpx.Limits(max_connections=None)
        )
        self._clients: dict[str, Client] = {}
        self._asked: dict[str, asyncio.Task[Job]] = {}  # by the caller's key
        self._events: dict[str, Events] = {}  # of the jobs that are not over

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for asking in self._asked.values():
            asking.cancel()
        await asyncio.gather(*self._asked.values(), return_exceptions=True)
        if self._own_http:
            await self._http.aclose()
        with self._held:
            self._save()

    async def ask(
        self, request: Any, among: Iterable[str] | None = None, *, key: str | None = None
    ) -> Job:
        """Give text or JSON data to the best agent, and to the next if that declines or is down.

        A job that fails is not given again, as it may have been partly done. Nor is one with the
        `key` of an earlier job: that one is returned.
        """
        names = (
            [among] if isinstance(among, str) else [*(self._addresses if among is None else among)]
        )
        if unknown := next((name for name in names if name not in self._addresses), None):
            raise InstepError(f"no agent is called {unknown!r}.")
        if key is None:
            return await self._offer(uuid.uuid4().hex, request, names)
        if key not in self._asked:
            if outcome := self.chooser.outcome(key):
                raise InstepError(f"the job {key!r} was given out before, and is {outcome}.")
            self._asked[key] = asyncio.create_task(self._offer(key, request, names))
            if (
                len(self._asked) > MAX_REMEMBERED
                and self._asked[oldest := next(iter(self._asked))].done()
            ):
                del self._asked[oldest]
        return await asyncio.shield(self._asked[key])

    async def answer(self, job: Job, reply: Any) -> Job:
        """Answer a pending job's question, which is its `message`, and wait again."""
        if job.id not in self._events or job.state in _UNDER_WAY:
            raise InstepError(f"the job {job.id!r} is not waiting for an answer.")
        return await self._turn(job, reply)

    def report(self, job: Job, outcome: str | bool) -> None:
        """Say how a job really turned out."""
        self.chooser.report(job.agent, outcome, conversation=job.id)
        job.outcome = self.chooser.outcome(job.id)
        self._save()

    async def _offer(self, key: str, request: Any, names: list[str]) -> Job:
        for candidate in self.chooser.rank(request, names):
            job = await self._turn(Job(key, candidate.name), request)
            if job.outcome != DECLINED and job.was_sent:
                break
        return job

    async def _turn(self, job: Job, content: Any) -> Job:
        async with self._places[job.agent]:  # its clock does not run while it waits for a place
            return await self._exchange(job, content)

    async def _exchange(self, job: Job, content: Any) -> Job:
        message = Message(
            role=Role.ROLE_USER, message_id=uuid.uuid4().hex, parts=[_part(content)], **job.task
        )
        events, job.state = self._events.setdefault(job.id, Events(job.agent)), None
        self._note(job, "request", content)
        try:
            async with (
                asyncio.timeout(self._timeout + 0.01),
                aclosing(self._replies(job, message)) as replies,
            ):
                async for reply in replies:
                    self._take(job, events, MessageToDict(reply))
                    if job.state not in _UNDER_WAY:
                        break
        except (TimeoutError, asyncio.CancelledError) as error:
            self._note(job, "cancel", None)
            await self._cancel(job)
            if not isinstance(error, TimeoutError):
                raise
        except (A2AError, httpx.HTTPError, ParseError, ValueError) as error:
            job.state, job.message = "failed", f"{type(error).__name__}: {error}"[:1000]
            self._clients.pop(job.agent, None)
            self._note(job, job.state, job.message)
        finally:
            job.outcome = self.chooser.outcome(job.id)
            if job.state not in ("input-required", "auth-required"):
                del self._events[job.id]
            self._save()
        return job

    async def _replies(self, job: Job, message: Message) -> AsyncGenerator[Any, None]:
        """Yield what the agent streams. If that ends or breaks early, go on by asking."""
        if job.agent not in self._clients:
            config = ClientConfig(
                polling=True,
                httpx_client=self._http,
                supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
            )
            self._clients[job.agent] = await create_client(self._addresses[job.agent], config)
        client, job.was_sent = self._clients[job.agent], True
        try:
            stream: Any = client.send_message(SendMessageRequest(message=message))
            async with aclosing(stream):
                async for response in stream:
                    yield response
        except A2AError:
            if not job.task:
                raise
        if not job.task:
            raise ValueError("the agent sent neither a task nor a message")
        for polls in range(_MAX_EVENTS):
            await asyncio.sleep(min(0.02 * 1.5 ** min(polls, 20), self._timeout / 20))
            yield await client.get_task(GetTaskRequest(id=job.task["task_id"]))

    def _take(self, job: Job, events: Events, reply: Mapping[str, Any]) -> None:
        if not (inside := opened(reply)):
            return
        event = inside[0]
        if task := event.get("taskId") or event.get("id"):
            job.task = {"task_id": task, "context_id": event.get("contextId", "")}
        for _, said in events.read(Envelope(), event):
            if (performative := said["performative"]) == "artifact":
                job.artifacts.append(said["content"])
            elif performative != "request":
                job.state, job.message = performative, said["content"]
            if performative != "request":
                self._note(job, performative, said["content"])

    async def _cancel(self, job: Job) -> None:
        if job.task and (client := self._clients.get(job.agent)):
            with suppress(A2AError, TimeoutError, ParseError, ValueError):
                await asyncio.wait_for(
                    client.cancel_task(CancelTaskRequest(id=job.task["task_id"])), _GRACE
                )

    def _note(self, job: Job, performative: str, content: Any) -> None:
        mine = performative in ("request", "cancel")
        sender, receiver = (CLIENT, job.agent) if mine else (job.agent, CLIENT)
        try:
            as_content(content)
        except InstepError as error:  # a result can be larger than a log's content can
            content = f"(left out: {error})"
        message: dict[str, Any] = {
            "conversation_id": job.id,
            "sender": sender,
            "receiver": receiver,
        }
        message |= {"performative": performative, "content": content, "time": time.time()}
        message |= {"deadline": self._deadline} if performative == "request" else {}
        self.chooser.observe(message)
        if self._log:
            with self._log.open("a", encoding="utf-8") as file:
                print(json.dumps(message), file=file)

    def _save(self) -> None:
        if self._memory:
            self.chooser.save(self._memory)


def _base(address: str) -> str:
    if not str(address).lower().startswith(("http://", "https://")):
        raise InstepError(f"{address!r} is not an address. Start it with http:// or https://.")
    return address.partition("/.well-known/")[0]


def _part(content: Any) -> Any:
    try:
        return new_text_part(content) if isinstance(content, str) else new_data_part(content)
    except (ParseError, ValueError, TypeError) as error:
        raise InstepError(f"a request is text or JSON data ({error}).") from None
