"""A broker among real A2A servers, in processes of their own."""

import asyncio
import json
import runpy
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import instep
from instep import Broker, InstepError

HONEST = ["steady", "polled", "stuttering", "chatty", "wordy", "curious", "choosy"]
UNRELIABLE = ["greedy", "slow", "quiet", "crashing"]


def start(stack, habits):
    command = [sys.executable, str(Path(__file__).with_name("a2a_agent.py")), *habits]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = stack.enter_context(subprocess.Popen(command, **pipes))
    stack.callback(process.kill)
    return process


@pytest.fixture(scope="module")
def agents():
    with ExitStack() as stack:
        processes = [start(stack, habits) for habits in (HONEST, UNRELIABLE)]
        yield {k: v for each in processes for k, v in json.loads(each.stdout.readline()).items()}


def dealing(agents, work, **options):
    async def run():
        async with Broker(agents, **options) as broker:
            return await work(broker)

    return asyncio.run(run())


def test_each_way_for_a_job_to_end_and_the_same_from_its_log(agents):
    async def work(broker):
        await broker.ask({"n": 0}, "steady")  # which also warms both sides up
        await broker.ask({"n": 0}, "greedy")
        return await asyncio.gather(*(broker.ask({"n": 1}, name) for name in agents))

    jobs = {job.agent: job for job in dealing(agents, work, timeout=3, deadline=1, log="log.jsonl")}
    expected = dict.fromkeys(["steady", "polled", "stuttering", "chatty", "wordy"], "kept")
    expected |= {"curious": "pending", "choosy": "declined", "greedy": "wrong", "slow": "late"}
    expected |= {"quiet": "silent", "crashing": "failed"}
    assert {name: job.outcome for name, job in jobs.items()} == expected
    assert jobs["polled"].result["echo"] == {"n": 1}
    assert jobs["chatty"].result == "done already"
    assert (jobs["wordy"].result, jobs["quiet"].result) == ("ha" * 100, None)
    assert len(jobs["stuttering"].artifacts) == 1

    audited = instep.audit("log.jsonl", "a2a").promises
    assert {each["counterpart"]: each["outcome"] for each in audited} == expected


def test_concurrent_jobs_get_their_own_results_and_a_key_is_given_out_once(agents):
    async def work(broker):
        asked = [
            broker.ask({"n": n % 20}, ["steady", "polled"], key=f"k{n % 20}") for n in range(60)
        ]
        return await asyncio.gather(*asked)

    jobs = dealing(agents, work, memory="memory.json")
    assert [job.result["echo"]["n"] for job in jobs] == [n % 20 for n in range(60)]
    assert len({(job.agent, job.result["served"]) for job in jobs}) == 20
    with pytest.raises(InstepError, match="given out before, and is kept"):
        dealing(agents, lambda broker: broker.ask({}, key="k3"), memory="memory.json")


def test_it_learns_whom_to_ask_and_remembers_after_a_restart(agents):
    among = ["greedy", "crashing", "steady"]

    async def work(broker):
        return [(await broker.ask({"kind": "paint"}, among)).agent for _ in range(20)]

    assert dealing(agents, work, memory="memory.json").count("steady") >= 14
    assert dealing(agents, work, memory="memory.json").count("steady") >= 18
    assert "40 outcomes" in repr(instep.Chooser.load("memory.json"))


def test_a_declined_job_goes_on_and_a_report_overrules_the_messages(agents):
    async def work(broker):
        for _ in range(30):
            broker.chooser.report("choosy", "kept")
        job = await broker.ask("paint it", ["choosy", "steady"])
        assert (job.agent, job.outcome) == ("steady", "kept")
        broker.report(job, "wrong")
        return broker.chooser.rank("paint it", ["steady"])[0].reasons

    assert dealing(agents, work)[-1] == "On all jobs: 1 wrong."


def test_a_question_is_answered_in_the_same_task(agents):
    async def work(broker):
        job = await broker.ask({"n": 1}, "curious")
        assert job.message == {"quote": 10, "question": "go on?"}
        await broker.answer(job, {"go": True})
        with pytest.raises(InstepError, match="not waiting"):
            await broker.answer(job, "again")
        return job

    job = dealing(agents, work)
    assert (job.outcome, job.result["echo"]) == ("kept", {"go": True})


def test_an_agent_that_is_down_or_dies_has_failed():
    with socket.socket() as unused, ExitStack() as stack:
        unused.bind(("127.0.0.1", 0))
        process = start(stack, ["quiet"])
        agents = json.loads(process.stdout.readline())
        agents["down"] = f"http://127.0.0.1:{unused.getsockname()[1]}"

        async def work(broker):
            asyncio.get_running_loop().call_later(1, process.kill)
            return await asyncio.gather(*(broker.ask("job", name) for name in agents))

        assert [job.outcome for job in dealing(agents, work)] == ["failed", "failed"]


def test_a_queue_is_not_held_against_an_agent_and_one_that_is_down_is_passed_over(agents):
    async def work(broker):
        for _ in range(30):
            broker.chooser.report("down", "kept")
        return await asyncio.gather(*map(broker.ask, "abc"))

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        both = {"down": f"http://127.0.0.1:{unused.getsockname()[1]}", "slow": agents["slow"]}
        jobs = dealing(both, work, concurrency=1, timeout=3)
    assert [(job.agent, job.outcome) for job in jobs] == [("slow", "kept")] * 3


def test_mistakes_blame_no_agent(agents):
    async def work(broker):
        with pytest.raises(InstepError, match="text or JSON"):
            await broker.ask({"n": object()})
        with pytest.raises(InstepError, match="no agent is called 'nobody'"):
            await broker.ask("job", "nobody")
        with pytest.raises(InstepError, match="another Broker"):
            Broker(agents, memory="memory.json")
        with pytest.raises(TimeoutError):  # the caller's own, which is before the deadline
            await asyncio.wait_for(broker.ask("job", "quiet"), 0.3)
        return repr(broker.chooser)

    assert "0 outcomes" in dealing(agents, work, memory="memory.json")


def test_the_example(agents, capsys):
    example = runpy.run_path(Path(__file__).parents[1] / "examples" / "broker.py")
    asyncio.run(example["main"]({name: agents[name] for name in ("greedy", "steady")}))
    assert capsys.readouterr().out.count("steady kept") >= 12
