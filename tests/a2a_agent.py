"""Plain A2A servers that use none of instep. It prints each one's name and address."""

import asyncio
import json
import socket
import sys

import uvicorn
from a2a.helpers import (
    get_data_parts,
    new_data_part,
    new_task_from_user_message,
    new_text_message,
    new_text_part,
)
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, TaskState
from starlette.applications import Starlette


class Vendor(AgentExecutor):
    def __init__(self, habit):
        self.habit, self.served = habit, 0

    async def execute(self, context, queue):
        if self.habit == "chatty":
            return await queue.enqueue_event(new_text_message("done already"))
        task = context.current_task or new_task_from_user_message(context.message)
        updater = TaskUpdater(queue, task.id, task.context_id)

        def saying(**data):
            return updater.new_agent_message([new_data_part(data)])

        if not context.current_task:
            self.served += 1
            await queue.enqueue_event(task)
            if self.habit == "choosy":
                return await updater.reject()
            if self.habit == "curious":
                return await updater.requires_input(saying(quote=10, question="go on?"))
        served = self.served
        for _ in range(3 if self.habit == "stuttering" else 1):
            await updater.update_status(TaskState.TASK_STATE_WORKING, saying(quote=10))
        await asyncio.sleep({"quiet": 600, "slow": 1.2, "polled": 0.1}.get(self.habit, 0))
        if self.habit == "crashing":
            raise RuntimeError("out of order")
        if self.habit == "wordy":
            for k in range(100):
                await updater.update_status(TaskState.TASK_STATE_WORKING, saying(progress=k))
                await updater.add_artifact([new_text_part("ha")], artifact_id="text", append=k > 0)
            return await updater.complete()
        echo = get_data_parts(context.message.parts)
        result = {"echo": echo[0] if echo else None, "served": served}
        result["invoice"] = 15 if self.habit == "greedy" else 10
        for _ in range(3 if self.habit == "stuttering" else 1):
            await updater.add_artifact([new_data_part(result)], artifact_id="result")
        return await updater.complete()

    async def cancel(self, context, queue):
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


def server(habit):
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    card = AgentCard(
        name=habit,
        description="A vendor",
        version="1",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=habit != "polled"),
    )
    handler = DefaultRequestHandler(Vendor(habit), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    return url, uvicorn.Server(uvicorn.Config(app, log_level="critical")).serve([listener])


async def serve(habits):
    urls, serving = zip(*map(server, habits), strict=True)
    print(json.dumps(dict(zip(habits, urls, strict=True))), flush=True)
    await asyncio.gather(*serving)


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1:]))
