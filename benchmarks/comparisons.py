"""Foraging beside bare lbforaging, six learners at full size, and sweeps, in one run.

python benchmarks/comparisons.py
"""

import resource
import tempfile
import time

import numpy as np
from adapters import bare_gym_to_the_end, rate

import instep

LEARNERS = ["iql", "hysteretic", "jal", "wolf_phc", "level3", "bayes"]
TYPES = [{"name": "forager", "habit": habit} for habit in ("nearest", "last", "follower")]
TASKS = {
    "5x5-2p-1f-coop": {"cooperative": True},
    "8x8-2p-2f": {"size": 8, "food": 2},
    "10x10-3p-3f": {"size": 10, "agents": 3, "food": 3},
}


def seconds(experiment, stored=False, **options):
    """Time a whole call, after one that compiles. A stored run includes its report."""
    first = {key: values[:1] for key, values in experiment.get("sweep", {}).items()}
    instep.run(experiment | {"trials": 1, "steps": 100, "sweep": first}, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        instep.run(experiment, folder if stored else None, progress=False, **options)
        return time.perf_counter() - began


def against_lbforaging():
    for name, keys in TASKS.items():
        bare = rate(bare_gym_to_the_end(f"lbforaging:Foraging-{name}-v3", None))
        for learner in "iql", "level1":
            team = [learner] * keys.get("agents", 2)
            experiment = {"trials": 8, "steps": 1_000_000, "task": {"name": "foraging", **keys}}
            took = np.median(
                [seconds(experiment | {"teams": {"a": team}}, workers=1) for _ in "abc"]
            )
            ratio = f"{8e6 / took / bare:4.0f}x bare ({bare:,.0f}/s)"
            print(f"{name:<16}{learner:<8}{8 / took:5.2f}M/s  {ratio}", flush=True)


def six_learners():
    teams = {name: [{"name": name, "count": 2}] for name in LEARNERS}
    teams["bayes"][0]["types"] = TYPES
    task = {"name": "foraging", **TASKS["5x5-2p-1f-coop"]}
    took = seconds({"trials": 30, "steps": 1_000_000, "task": task, "teams": teams}, stored=True)
    print(f"Six learners, 30 seeds, a million steps each, with the report: {took:.0f} s")


def sweeps():
    for alphas, epsilons in (25, 20), (100, 50):
        sweep = {"alpha": np.linspace(0.01, 1, alphas), "epsilon": np.linspace(0, 0.5, epsilons)}
        experiment = {"trials": 5, "episodes": 300, "task": {"name": "matrix", "game": "climbing"}}
        took = seconds(
            experiment | {"teams": {"a": ["hysteretic"] * 2}, "sweep": sweep}, stored=True
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{alphas * epsilons:,} variants of 5 short trials: {took:.1f} s, {peak:.2f} GB so far"
        )


if __name__ == "__main__":
    sweeps()
    against_lbforaging()
    six_learners()
