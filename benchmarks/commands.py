"""Wall time and peak memory of what users call, each in a new process.

    python benchmarks/commands.py

Linux only.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import command

TEAM = '[teams]\npair = ["level1", "level3"]\n'
EXPERIMENTS = {
    "tiny": 'trials = 3\nepisodes = 20\ntask = "pursuit"\n',
    "many": 'trials = 1000\nepisodes = 3000\ntask = "pursuit"\n',
    "wide": 'trials = 1\nsteps = 1e6\ntask = { name = "pursuit", size = 41 }\n',
    "wider": 'trials = 1\nsteps = 1e7\ntask = { name = "pursuit", size = 41 }\n',
    "endless": 'trials = 16\nsteps = 1e9\ntask = "pursuit"\n',
}
TALK = """trials = 3
episodes = 20
task = "linkage"
teams.framers = [{ name = "framer", count = 10 }]
"""
OWN_LOOP = """
import time, instep
agent, steps = instep.Agent("level3", actions=5), 1_000_000
agent.act(0)
began = time.perf_counter()
for step in range(steps):
    agent.act(step % 10_000)
    agent.learn((step + 1) % 10_000, 1.0, step % 5)
each = (time.perf_counter() - began) / steps * 1e6
print("act and learn, in a Python loop".ljust(44) + f"{each:6.2f} us")
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["NUMBA_CACHE_DIR"] = str(Path("cache").absolute())
        for name, text in EXPERIMENTS.items():
            Path(f"{name}.toml").write_text(text + TEAM)
        Path("talk.toml").write_text(TALK)
        command("--help", "--help")
        command("list", "list")
        command("a tiny run, compiling", "run", "tiny.toml", "--out", "first")
        command("a tiny run", "run", "tiny.toml")
        command("the intention study", "reproduce", "intention")
        command("its report alone", "report", "runs/intention")
        command("a replay", "replay", "runs/intention/sim2-cold", "--team", "3-3")
        command("the frames study", "reproduce", "frames")
        command("the talk study", "reproduce", "talk")
        command("a tiny run of linkage", "run", "talk.toml")
        command("1,000 trials of 3,000 episodes", "run", "many.toml")
        command("41 by 41, a million steps", "run", "wide.toml")
        command("41 by 41, ten million steps", "run", "wider.toml")
        command("from Ctrl-C to the prompt", "run", "endless.toml", interrupt_after=4)
        subprocess.run([sys.executable, "-c", OWN_LOOP], check=True)


if __name__ == "__main__":
    main()
