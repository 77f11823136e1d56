"""The Python loop: one trial, with Python code run between the ticks of the compiled loop."""

import random
import reprlib
import struct
from collections.abc import Callable, Generator, Sequence
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from instep.core.errors import InstepError, blamed
from instep.core.trial import Outcome
from instep.engine import diagnosis, loop
from instep.engine.batch import Batch
from instep.engine.games import MOVES, TERMINATED, TRUNCATED, Environment, Game
from instep.engine.guests import Guest, Visit
from instep.engine.lane import CompiledSetup, Lane
from instep.engine.player import Player
from instep.kernel.records import Record
from instep.kernel.step import Space

_SECONDS_AT_ONCE = 0.05
_SEEDS = 2**31  # every library takes a seed below this


def needs_host(setup: CompiledSetup) -> bool:
    in_python = (isinstance(agent, Guest) or agent.state for agent in setup.agents)
    return isinstance(setup.tasks[0], Environment) or any(in_python)


def play(
    space: Space, setup: CompiledSetup, number: int, starts: Sequence[Player] | None
) -> Generator[float, None, Outcome]:
    """Play a trial, yielding the share that is done. It seeds the global random generators."""
    lane = Lane(setup, space, number, starts, claim=lambda _: None)
    random.seed(int(lane.step.stream))
    np.random.seed(random.getrandbits(32))
    with blamed("your code"):
        host = Host(lane)
    while not host.finished:
        with blamed("your code"):
            host.advance()
        yield lane.progress
    return lane.outcome()


class Host(Batch):
    """A batch of one lane, whose task, agents or state functions are Python."""

    def __init__(self, lane: Lane) -> None:
        super().__init__([lane])
        self._lane = lane
        self._stage = _GameStage(lane) if isinstance(lane.task, Environment) else None
        guests = [player for player in lane.players if isinstance(player.agent, Guest)]
        self._visits = [self._visit(player) for player in guests]
        self._viewers = [p for p in lane.players if p.agent.state and p not in guests]

    def _visit(self, player: Player) -> Visit:
        lane, seat, guest = self._lane, player.seat, player.agent
        assert isinstance(guest, Guest)
        if player.guest is None:
            player.guest = guest.make(
                actions=lane.task.action_count(seat),
                partners=lane.space.seats - 1,
                seat=seat,
                seed=player.stream % _SEEDS,
            )
        observe = partial(self._stage.seen.__getitem__ if self._stage else self._vector, seat)
        return Visit(guest, player.guest, player.memory, lane.step, seat, observe)

    def _vector(self, seat: int) -> tuple[int, ...]:
        return tuple(self._lane.step.observation[seat].tolist())

    def advance(self, ticks: int | None = None) -> None:
        super().advance(ticks)
        if self.finished and self._stage:
            self._stage.close()

    def _run(self, ticks: int) -> None:
        stage, visits, stages, alarm = self._stage, self._visits, self._current.stages, self._alarm
        alarmed, deadline = alarm.data, perf_counter() + _SECONDS_AT_ONCE
        run = self._run_viewed if self._viewers and not stage else loop.undispatched(stages, alarm)
        for tick in range(ticks):
            if stage:
                stage.play()
            try:
                run(stages, alarm, 1)
            except Exception as error:
                if not (stage or self._viewers or isinstance(error, InstepError)):
                    diagnosis.play_uncompiled(self._lane)  # for a traceback
                raise
            if alarmed[0]:
                self._lane.require_sound()
            for visit in visits:
                visit.attend()
            if alarmed[0] or (tick % 8 == 0 and perf_counter() > deadline):
                return

    def _run_viewed(self, stages: Any, alarm: Any, ticks: int) -> None:
        """Run a tick in which some learners see, in place of a compiled task's vector, a state."""
        step, waiting = self._lane.step, self._lane.clock.waiting
        split = 1 if self._lane.task.trusted else 2  # the task's stages
        loop.run(stages[:split], alarm, ticks)
        shown = step.observation.copy()
        for player in self._viewers:
            seat = player.seat
            if (
                not step.terminated[seat]
                and (waiting if step.truncated[seat] else step.moves)[seat]
            ):
                number = player.sight.number(self._vector(seat))
                step.observation[seat] = 0
                step.observation[seat, 0] = number
        loop.run(stages[split:], alarm, ticks)
        step.observation = shown


class _GameStage:
    """Steps a `Game`, and writes what it says where the compiled stages read it."""

    def __init__(self, lane: Lane) -> None:
        self._lane, step, clock = lane, lane.step, lane.clock
        self.seen: list[Any] = [None] * lane.space.seats  # each seat's latest observation
        self._game: Game | None = None
        self._task: Any = None
        self._pack = struct.Struct(f"{2 * lane.space.seats}d").pack_into
        # A memoryview is read in a fraction of the time that a record's field takes.
        self._playing, self._time, self._limit = (
            _view(clock, k) for k in ("playing", "time", "limit")
        )
        self._waiting, self._actions = clock.waiting.data, step.action.data
        self._numbers = step.observation[:, 0].data
        self._looks = [self._look(player) for player in lane.players]

    def play(self) -> None:
        if self._playing[0]:
            assert self._game
            rewards, statuses = self._game.step(self._actions.tolist())
            cut_off = self._time[0] + 1 == self._limit[0]
        else:
            rewards, statuses = self._reset()
            cut_off = False
        try:
            self._pack(self._news, 0, *rewards, *statuses)
        except (struct.error, OverflowError):
            raise InstepError(
                f"the rewards are {reprlib.repr(rewards)}. Give one number for each agent."
            ) from None
        for seat, status in enumerate(statuses):
            if status == MOVES or (self._waiting[seat] and (status >= TERMINATED or cut_off)):
                self._looks[seat](TRUNCATED if cut_off and status != TERMINATED else status)

    def _reset(self) -> Any:
        lane = self._lane
        if self._game and lane.task is self._task:
            return self._game.reset(None)
        self.close()
        self._task, self._news, seed = lane.task, lane.world, random.randrange(_SEEDS)
        self._game = self._task.game()
        return self._game.reset(seed)

    def close(self) -> None:
        if self._game:
            self._game.close()

    def _look(self, player: Player) -> Callable[[int], None]:
        """Return the function that shows a seat its observation and its legal actions."""
        seat, seen, numbers, is_guest = (
            player.seat,
            self.seen,
            self._numbers,
            isinstance(player.agent, Guest),
        )
        number = player.sight.number if player.agent.observes and not is_guest else None
        row = self._lane.step.legal[seat]
        row[self._lane.task.action_count(seat) :] = False
        legal, masked = row[: self._lane.task.action_count(seat)], False

        def look(status: int) -> None:
            nonlocal masked
            if status == TERMINATED and not is_guest:
                return
            seen[seat], mask = self._game.observe(seat)  # type: ignore[union-attr]
            if number and (status == MOVES or seen[seat] is not None):
                numbers[seat] = number(seen[seat])
            if mask is not None:
                masked = True
                try:
                    legal[:] = mask if len(mask) == len(legal) else ()
                except (ValueError, TypeError, OverflowError):
                    raise InstepError(
                        f"the action mask of seat {seat} is {reprlib.repr(mask)}. Give a 0 or a 1 "
                        f"for each of its {len(legal)} actions."
                    ) from None
            # An episode that is cut off has a future, though its last mask is often empty.
            if masked and (mask is None or (status == TRUNCATED and not legal.any())):
                legal[:], masked = True, False

        return look


def _view(record: Record, name: str) -> Any:
    return record.base[name].data
