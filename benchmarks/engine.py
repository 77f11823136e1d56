"""Steps per second through `instep.run`, beside the JAX and C baselines, in one run.

    python benchmarks/engine.py [--baselines DIR]

DIR holds `jax_pursuit.py` (which needs JAX) and `pursuit_limit.c`. Without it they are skipped.
Linux only: it pins processes to a core.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

REPEATS = 3  # the median is reported, as the JAX program does

CONVERGED = {"trials": 8, "steps": 20_000_000}
RANDOM = {"trials": 8, "steps": 4_000_000, "task": {"name": "pursuit", "start": "random"}}
PAPER = {"trials": 64, "episodes": 3000}


def rate(settings, level, workers, stored):
    """Time whole calls: validation, set-up, learning, and the finished frame or Parquet file."""
    import polars as pl

    import instep

    experiment = {"task": "pursuit", "teams": {"pair": [f"level{level}"] * 2}}
    experiment |= {"predictions": False} | settings  # the baselines score none
    instep.run(experiment | {"trials": 1, "steps": 200_000}, progress=False)
    rates = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            out, began = folder if stored else None, time.perf_counter()
            results = instep.run(experiment, out, workers=workers, report=False, progress=False)
            rows = results.scan() if stored else results.episodes.lazy()
            seconds = time.perf_counter() - began
            rates.append(
                rows.select(pl.col("steps").cast(pl.Int64).sum()).collect().item() / seconds
            )
            del results, rows
    return statistics.median(rates)


def ours(settings, level=1, workers=1, stored=False):
    """Measure in a new process that has only as many cores as workers."""
    cores = sorted(os.sched_getaffinity(0))[-workers:]
    with ProcessPoolExecutor(1, get_context("spawn"), os.sched_setaffinity, (0, cores)) as pool:
        return pool.submit(rate, settings, level, workers, stored).result()


def theirs(command, pattern):
    core = [max(os.sched_getaffinity(0))]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        check=True,
        preexec_fn=lambda: os.sched_setaffinity(0, core),
    )
    return float(re.search(pattern, done.stdout)[1].replace(",", ""))


def jax(baselines, *options):
    """Return the better of the program's two ways to run 8 trials."""
    command = [sys.executable, baselines / "jax_pursuit.py", "--one-kernel", "--trials", "8"]
    modes = ("map", "vmap")
    return max(theirs([*command, *options, "--mode", mode], r"cpu ([\d,]+)") for mode in modes)


def plain_c(baselines, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "limit"), baselines / "pursuit_limit.c"
        subprocess.run(["cc", "-O3", "-march=native", source, "-o", program, "-lm"], check=True)
        return theirs([program, *arguments], r"(\d+) steps/s")


def show(label, value, reference=None, of=""):
    ratio = f"  {value / reference:5.2f}x {of}" if reference else ""
    print(f"  {label:<36}{value / 1e6:6.2f}M steps/s{ratio}", flush=True)
    return value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baselines", type=Path)
    baselines = parser.parse_args().baselines

    cases = [
        ("Converged", CONVERGED, [], ["3", "1000000"]),
        ("Random starts", RANDOM, ["--random-start"], ["2", "20000", "random"]),
    ]
    for title, settings, jax_options, c_arguments in cases:
        print(title, settings)
        peer = baselines and show("JAX", jax(baselines, *jax_options))
        if baselines:
            show("plain C", plain_c(baselines, *c_arguments), peer, "JAX")
        one = show("level 1", ours(settings), peer, "JAX")
        show("level 1, predictions scored", ours(settings | {"predictions": True}), peer, "JAX")
        show("level 1, stored in a run folder", ours(settings, stored=True), peer, "JAX")
        show("level 3", ours(settings, level=3), one, "level 1")
        show("level 1, two workers", ours(settings | {"trials": 16}, workers=2), one, "one worker")

    print("Whole trials of the paper", PAPER)
    peer = baselines and show("plain C", plain_c(baselines, "64", "3000"))
    one = show("level 1", ours(PAPER), peer, "C")
    show("level 3", ours(PAPER, level=3), one, "level 1")
    show("level 1, two workers", ours(PAPER, workers=2), one, "one worker")


if __name__ == "__main__":
    main()
