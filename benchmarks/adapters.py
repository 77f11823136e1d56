"""Other people's tasks: steps per second through `instep.run`, beside their own loops, in one run.

    python benchmarks/adapters.py [speed] [learning]

It needs the `test` extra. `speed` uses one worker, and counts its start. `learning` sets each
learner, at its defaults, against random play.
"""

import random
import statistics
import sys
import time
from itertools import cycle, islice

import gymnasium
import pettingzoo
import polars as pl
from open_spiel.python import rl_environment
from open_spiel.python.algorithms.tabular_qlearner import QLearner

import instep

FORAGING = "lbforaging:Foraging-5x5-2p-1f-coop-v3"
LEARNERS = ["level0", "level1", "level2", "level3", "iql", "adaptive"]
REPEATS = 3


def ours(task, steps, workers=1):
    """Return the rate of two level-1 learners, and the lengths of some of their episodes."""
    experiment = {"trials": workers, "steps": steps, "task": task, "teams": {"a": ["level1"] * 2}}
    instep.run(experiment | {"steps": 10}, workers=workers, progress=False)
    began = time.perf_counter()
    results = instep.run(experiment, workers=workers, progress=False)
    seconds = time.perf_counter() - began
    return workers * steps / seconds, results.episodes["steps"].shuffle(seed=0).to_list()


def qlearner(game, _):
    env = rl_environment.Environment(game)
    agents = [QLearner(k, env.action_spec()["num_actions"]) for k in range(env.num_players)]
    while True:
        now = env.reset()
        while not now.last():
            movers = [agents[now.current_player()]] if env.is_turn_based else agents
            now = env.step([agent.step(now).action for agent in movers])
            yield
        for agent in agents:
            agent.step(now)


def bare_parallel(name, _):
    env = pettingzoo.make("parallel", name)
    env.reset(seed=0)
    count = env.action_space(env.agents[0]).n
    drawn = [{agent: random.randrange(count) for agent in env.agents} for _ in range(997)]
    for actions in cycle(drawn):
        env.step(actions)
        if not env.agents:
            env.reset()
        yield


def bare_turns(name, _):
    env = pettingzoo.make("aec", name)
    while True:
        env.reset()
        for _ in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                break  # which spares it the empty steps of those that have ended
            env.step(random.choice(seen["action_mask"].nonzero()[0].tolist()))
            yield


def bare_gym(name, lengths):
    """Learners end episodes sooner than random play, and a reset costs more than a step."""
    env = gymnasium.make(name, disable_env_checker=True)
    drawn = cycle([tuple(map(int, env.action_space.sample())) for _ in range(997)])
    for length in cycle(lengths):
        env.reset()
        for actions in islice(drawn, length):
            ended = env.step(actions)[2]
            yield
            if ended:
                break


def bare_gym_to_the_end(name, _):
    return bare_gym(name, [10**9])


def rate(loop, seconds=3):
    next(loop)
    began, steps = time.perf_counter(), 0
    while time.perf_counter() < began + seconds:
        steps += len(list(islice(loop, 500)))
    return steps / (time.perf_counter() - began)


def speed():
    cases = [
        ("openspiel:markov_soccer", 1_500_000, [qlearner]),
        ("openspiel:tic_tac_toe", 1_500_000, [qlearner]),
        ("openspiel:leduc_poker", 1_500_000, [qlearner]),
        ("pettingzoo:classic/rps-v2", 400_000, [bare_parallel]),
        ("pettingzoo:classic/tictactoe-v3", 600_000, [bare_turns]),
        (f"gymnasium:{FORAGING}", 400_000, [bare_gym, bare_gym_to_the_end]),
    ]
    for task, steps, peers in cases:
        runs = []
        for _ in range(REPEATS):
            mine, lengths = ours(task, steps)
            runs.append([mine, *(rate(peer(task.partition(":")[2], lengths)) for peer in peers)])
        mine, *theirs = map(statistics.median, zip(*runs, strict=True))
        print(f"{task}: {mine:,.0f} steps/s", flush=True)
        for peer, other in zip(peers, theirs, strict=True):
            print(f"  {mine / other:5.2f}x {peer.__name__} ({other:,.0f})")
    one, two = (ours("openspiel:markov_soccer", 1_500_000, workers=k)[0] for k in (1, 2))
    print(f"Two workers on markov_soccer: {two / one:.2f}x one")


def learning():
    cases = [
        (f"gymnasium:{FORAGING}", {"steps": 200_000}, lambda name: [name, name]),
        ("openspiel:pathfinding", {"steps": 20_000}, lambda name: [name]),
        ("pettingzoo:classic/tictactoe-v3", {"episodes": 5000}, lambda name: [name, "random"]),
    ]
    for task, length, team in cases:
        teams = {name: team(name) for name in [*LEARNERS, "random"]}
        results = instep.run({"trials": 3, "task": task, "teams": teams, **length}, progress=False)
        print(task, length)
        final = "final_reward_0" if "tictactoe" in task else "final_reward"
        table = results.trials().group_by("team", maintain_order=True)
        print(table.agg(mean=pl.mean(final), least=pl.min(final), steps=pl.mean("final_steps")))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "learning"]:
        {"speed": speed, "learning": learning}[part]()
