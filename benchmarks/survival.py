"""Stop runs in every way, at random moments, and compare their rows with an unbroken run's.

    python benchmarks/survival.py [--kills 20] [--seed 0]

It needs the extras `cluster` and `pettingzoo`, and a POSIX system.
"""

import argparse
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import polars as pl

sys.path.insert(0, str(Path(__file__).absolute().parents[1] / "tests"))
from daskers import cluster, wait_until

EXPERIMENTS = {
    "pursuit": """
        trials = 4
        steps = 3_000_000
        task = { name = "pursuit", size = 5, prey_moves = ["random", "flee"] }
        changes = [{ episode = 2000, task = { prey_moves = ["left", "up"] }, seats.1 = "level1" }]
        evaluate = {}
        warmups.early = { agents = ["level0", "level0"], episodes = 500, changes = [] }
        teams.cold = ["level1", "level3"]
        teams.warm = { agents = ["level3", "level3"], start_from = "early" }
    """,
    "linkage": """
        trials = 24
        episodes = 200
        task = "linkage"
        teams.mixed = [{ name = "framer", count = 7 }, "flat", "defector", "babbler"]
    """,
    "pettingzoo": """
        trials = 24
        steps = 6000
        task = "pettingzoo:classic/rps-v2"
        teams.pair = ["level1", "level3"]
    """,
}


def start(name, out, *options, largest_file=resource.RLIM_INFINITY):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, resource.RLIM_INFINITY))

    command = [sys.executable, "-m", "instep", "run", f"{name}.toml", "--out", out, *options]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*command, "--checkpoint", "0.2"], preexec_fn=prepare, **quiet)


def require_the_same(name, *options):
    """Finish the run in `out`, compare it, and clear it away."""
    assert start(name, "out", *options).wait() == 0
    rows, unbroken = (pl.read_parquet(f"{folder}/episodes.parquet") for folder in ("out", name))
    assert rows.equals(unbroken), f"the rows of {name} differ"
    shutil.rmtree("out")


def interrupt(name, stop, times, longest, luck):
    """Each attempt goes on from the last, with any number of workers. Return the runs compared."""
    runs = 1
    while times:
        process = start(name, "out", "--workers", str(luck.randint(1, 3)))
        with suppress(subprocess.TimeoutExpired):
            process.wait(luck.uniform(0.2, longest))
        process.send_signal(stop)
        if process.wait():
            assert process.returncode in (-stop, 130), f"{name} ended with {process.returncode}"
            times -= 1
        else:
            require_the_same(name)
            runs += 1
    require_the_same(name)
    return runs


def fill_the_disk(name):
    """No file can be as large as the rows of a batch, and then as those of the whole run."""
    whole = Path(name, "episodes.parquet").stat().st_size
    part = min(file.stat().st_size for file in Path(name, "parts").iterdir())
    for size in part // 2, whole // 2:
        assert start(name, "out", largest_file=size).wait() == 2
    require_the_same(name)


def kill_a_worker(name, luck):
    with cluster() as dask:
        process = start(name, "out", "--cluster", dask.address)
        wait_until(lambda: any(Path("out").glob("*/[!.]*")))
        time.sleep(luck.uniform(0, 2))
        dask.workers[0].kill()
        assert process.poll() is None, "the run was over too soon"
        assert process.wait() == 0
    require_the_same(name)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    luck = random.Random(given.seed)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, text in EXPERIMENTS.items():
            Path(f"{name}.toml").write_text(text)
            began = time.monotonic()
            assert start(name, name).wait() == 0
            longest = 2 + (time.monotonic() - began) / 5
            for stop, times in (signal.SIGKILL, given.kills), (signal.SIGINT, given.kills // 4):
                runs = interrupt(name, stop, times, longest, luck)
                print(
                    f"{name}: the same rows after {times} {stop.name}s, in {runs} runs", flush=True
                )
            fill_the_disk(name)
            print(f"{name}: the same rows after a full disk", flush=True)
            kill_a_worker(name, luck)
            print(f"{name}: the same rows on a cluster that lost a worker", flush=True)


if __name__ == "__main__":
    main()
