"""Wall time of a call, and time and peak memory of a command in a new process. Linux only."""

import os
import signal
import subprocess
import sys
import time

INSTEP = [sys.executable, "-m", "instep"]


def call(work, *arguments, **keywords):
    began = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - began


def process(command, interrupt_after=0):
    """Return its seconds, from its start or else its interruption, and its gigabytes.

    A small process starts it, since a peak of memory is inherited.
    """
    starter = [sys.executable, __file__, str(interrupt_after), *command]
    return tuple(map(float, subprocess.check_output(starter).split()))


def _measure(interrupt_after, command):
    began = time.perf_counter()
    started = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    if interrupt_after:
        time.sleep(interrupt_after)
        began = time.perf_counter()
        started.send_signal(signal.SIGINT)
    _, status, usage = os.wait4(started.pid, 0)
    if os.waitstatus_to_exitcode(status) != (130 if interrupt_after else 0):
        sys.exit(f"{' '.join(map(str, command))} failed")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9


def command(label, *arguments, interrupt_after=0):
    seconds, memory = process([*INSTEP, *arguments], interrupt_after)
    print(f"{label:<44}{seconds:6.2f} s {memory:6.2f} GB", flush=True)


if __name__ == "__main__":
    print(*_measure(float(sys.argv[1]), sys.argv[2:]))
