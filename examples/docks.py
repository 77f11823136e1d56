"""A forklift learns whose word tells it which dock to wait at, and what each word means."""

import random
from collections import Counter
from pathlib import Path

from instep import Agent, Message, Talker

DOCKS = ("north", "east", "south")
WAIT = len(DOCKS)  # the last action: stay in the yard until the lorry has pulled in
CODE = {"north": "red", "east": "green", "south": "blue"}

luck = random.Random(0)

# For each driver: where it will pull in, and what it says of that.
DRIVERS = {
    "plain": (DOCKS, lambda dock: dock),
    "coded": (DOCKS, CODE.get),
    "vague": (DOCKS, lambda dock: luck.choice(DOCKS)),
    "regular": (["east"], lambda dock: dock),
}


def read(observation, partner_actions):
    """The intention that a step shows: here, the dock that the lorry is seen at."""
    return observation if observation in DOCKS else None


forklift = Talker(
    "forklift",
    Path(__file__).with_name("docks.frames"),
    Agent("iql", actions=len(DOCKS) + 1, partners=0, seed=0),
    read,
    message_cost=0.1,
    seed=0,
)

calls, minutes = Counter(), Counter()
for day in range(500):
    for driver, (haunts, say) in DRIVERS.items():
        dock = luck.choice(haunts)
        questions = forklift.meet(driver)
        for asked in questions:
            forklift.receive(Message(asked.conversation, driver, "forklift", "announce", say(dock)))

        action = forklift.act("yard")
        delay = 2 if action == WAIT else 0 if DOCKS[action] == dock else 6
        forklift.learn(dock, -delay, terminated=True)
        if day >= 400:
            calls[driver] += len(questions)
            minutes[driver] += delay

for driver in DRIVERS:
    print(f"{driver}: {calls[driver]} calls and {minutes[driver]} minutes lost in 100 days")
print(forklift.meaning(["ask(forklift, coded)", "announce(coded, forklift, red)"]))
