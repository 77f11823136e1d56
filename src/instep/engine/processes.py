"""The engine of trials with Python code in them. Each needs a process to have a core."""

import io
import os
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from operator import getitem
from queue import SimpleQueue
from typing import Any, TypeAlias

import cloudpickle
import psutil
from loky.backend import get_context

from instep.core.arrays import stands_alone
from instep.core.errors import InstepError, UserCodeError, blamed, located
from instep.core.trial import Outcome

# Takes a setup, a trial's number and its starting agents, and yields the share that is done.
Play: TypeAlias = Callable[[Any, int, Any], Generator[float, None, Outcome]]

_SECONDS_BETWEEN_REPORTS = 0.1


class Processes:
    """`prepare` runs here, while the workers start."""

    largest_batch = 1

    def __init__(self, play: Play, prepare: Callable[[Callable[[int], None]], None] | None = None):
        self._play, self._prepare = play, prepare
        self._workers: list[_Worker] = []

    def open(self, workers: int, claim: Callable[[int], None]) -> None:
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for _ in range(workers):
            self._workers.append(_Worker())
            self._idle.put(self._workers[-1])
        if self._prepare:
            self._prepare(claim)

    def play(
        self,
        setup: Any,
        trials: range,
        starts: Sequence[list[Any]] | None,
        claim: Callable[[int], None],
    ) -> Generator[float, None, list[Outcome]]:
        claim(setup.least_bytes)
        [trial], worker = trials, self._idle.get()
        try:
            with located(f"trial {trial}"):
                job = self._play, setup, trial, starts and starts[0]
                return [(yield from worker.play(job, claim))]
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        while self._workers:
            self._workers.pop().kill()


class _Worker:
    """Loky's processes do not import the user's script again, so it needs no `__main__` guard."""

    def __init__(self) -> None:
        context = get_context("loky")
        self._pipe, theirs = context.Pipe()
        threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        self._process = context.Process(target=_serve, args=(theirs,), env=threads)
        self._process.start()
        theirs.close()

    def play(self, job: Any, claim: Callable[[int], None]) -> Generator[float, None, Outcome]:
        done, held = 0.0, 0
        try:
            self._pipe.send_bytes(pickled(job))
            while True:
                if self._pipe.poll(0.05):
                    match pickle.loads(self._pipe.recv_bytes()):
                        case Outcome() as outcome:
                            return outcome
                        case BaseException() as error:
                            raise error
                        case done, taken:
                            claim(taken - held)
                            held = taken
                yield done
        except (EOFError, ConnectionError):
            self._process.join()
            raise UserCodeError(
                f"its process died, with the code {self._process.exitcode}. Native code has "
                "crashed, or the system ran out of memory."
            ) from None

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            if self._process.is_alive():
                psutil.Process(self._process.pid).kill()
        self._process.join()
        self._pipe.close()


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, `close` ends it quietly
    os.dup2(2, 1)  # what native code prints is no result either
    with suppress(EOFError, ConnectionError):  # the run is gone
        while True:
            job = pipe.recv_bytes()
            try:
                answer = pickled(_play(job, pipe))
            except (InstepError, MemoryError) as error:
                answer = pickled(error)
            except Exception:
                answer = pickled(RuntimeError(traceback.format_exc()))
            pipe.send_bytes(answer)


def _play(job: bytes, pipe: Any) -> Outcome:
    """Play a trial, and report its progress and the memory that it has taken."""
    with blamed("copying your objects into a worker"):
        play, *arguments = pickle.loads(job)
    playing, process, reported = play(*arguments), psutil.Process(), time.monotonic()
    try:
        done, at_first = next(playing), process.memory_info().rss
        while True:
            if time.monotonic() > reported + _SECONDS_BETWEEN_REPORTS:
                pipe.send((done, max(0, process.memory_info().rss - at_first)))
                reported = time.monotonic()
            done = next(playing)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """A record travels with the array that it lies in, whose address a handle needs."""
        if stands_alone(value):
            return getitem, (value.base, 0)
        return super().reducer_override(value)


def pickled(value: Any) -> bytes:
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError) as error:
        raise InstepError(
            f"your task or agent cannot be copied to another process ({error}). Give a class or a "
            "function that makes it, and open files and connections in there."
        ) from None
    return buffer.getvalue()
