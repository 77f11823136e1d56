"""The progress bar, and the messages above it. All of it goes to stderr."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.util import find_spec

from rich import progress
from rich.console import Console

_log = logging.getLogger("instep")
_SECONDS_BETWEEN_LINES, _STALL = 20, 1.5


class _Notices(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(record.getMessage(), markup=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(trials: int, shown: bool) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the number of trials done."""
    if not shown:
        yield lambda _: None
        return
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.completed:,.0f} of {task.total:,} trials"),
        progress.TimeElapsedColumn(),
        progress.TextColumn("gone"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        transient=True,
        disable=not (find_spec("ipywidgets") if console.is_jupyter else console.is_terminal),
    )
    task, notices, level = bar.add_task("", total=trials), _Notices(console), _log.level
    _log.addHandler(notices)
    _log.setLevel(logging.INFO)
    try:
        with bar:
            yield _lines(trials) if bar.disable else lambda done: bar.update(task, completed=done)
    finally:
        _log.removeHandler(notices)
        _log.setLevel(level)


def _lines(trials: int) -> Callable[[float], None]:
    """Where there is no terminal for a bar, as in a batch job, write a line now and then."""
    marks: list[tuple[float, float]] = []  # the time and the trials done, at each line
    last_called = 0.0

    def show(done: float) -> None:
        nonlocal last_called
        now = time.monotonic()
        if not marks:
            marks.append((now, done))
        elif len(marks) == 1 and now > last_called + _STALL and done < trials / 20:
            marks[0] = now, done  # that was compiling, which says nothing of the pace
        elif now > marks[-1][0] + _SECONDS_BETWEEN_LINES * len(marks) ** 0.5 and done > marks[0][1]:
            left = (trials - done) * (now - marks[0][0]) / (done - marks[0][1])
            _log.info("%d of %d trials. About %s left.", done, trials, timedelta(seconds=left // 1))
            marks.append((now, done))
        last_called = now

    return show
