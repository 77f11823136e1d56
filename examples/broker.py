"""Give jobs to A2A agents, and learn which of them to ask.

python examples/broker.py acme=http://127.0.0.1:9001 bolt=http://127.0.0.1:9002
"""

import asyncio
import sys

import instep


async def main(agents):
    async with instep.Broker(
        agents, memory="broker.json", log="jobs.jsonl", timeout="30s"
    ) as broker:
        for batch in range(5):
            requests = [{"kind": "translate", "page": 4 * batch + k} for k in range(4)]
            for job in await asyncio.gather(*map(broker.ask, requests)):
                if job.outcome == "kept" and not job.result:  # your own check of the work
                    broker.report(job, "wrong")
                print(job.agent, job.outcome, job.result)
    print(instep.audit("jobs.jsonl"))


if __name__ == "__main__":
    asyncio.run(main(dict(argument.split("=", 1) for argument in sys.argv[1:])))
