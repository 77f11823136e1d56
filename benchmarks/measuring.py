"""Wall time and peak memory of a command, in a new process. Linux only."""

import os
import signal
import subprocess
import sys
import time

INSTEP = [sys.executable, "-m", "instep"]


def command(label, *arguments, interrupt_after=None):
    began = time.perf_counter()
    process = subprocess.Popen(
        [*INSTEP, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    if interrupt_after:
        time.sleep(interrupt_after)
        began = time.perf_counter()
        process.send_signal(signal.SIGINT)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if os.waitstatus_to_exitcode(status) != (130 if interrupt_after else 0):
        sys.exit(f"instep {' '.join(map(str, arguments))} failed")
    print(f"{label:<44}{seconds:6.2f} s {usage.ru_maxrss * 1024 / 1e9:6.2f} GB", flush=True)
