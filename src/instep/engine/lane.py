"""One trial in progress: its arrays, and all that Python does for it between compiled steps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from instep.core.arrays import Array
from instep.core.seeds import streams
from instep.core.trial import Outcome, Setup, Stop
from instep.engine import log, loop, watch
from instep.engine.camera import Camera
from instep.engine.guests import Guest
from instep.engine.player import Player
from instep.kernel.compile import Kernel
from instep.kernel.contract import Learner, Task
from instep.kernel.handles import size
from instep.kernel.step import NEW_STATES, TURNS, Space, new_step

CompiledSetup: TypeAlias = Setup[Task, Learner]

_NEVER = 2**62
_FIRST_EPISODES = 2**16  # room in the log, when a budget of steps leaves their number open


class Call(NamedTuple):
    """One kernel to run on one state at every tick. Calls of a lower rank go first."""

    rank: tuple[int, ...]
    body: Kernel
    state: tuple[Any, ...]


def common_space(tasks: Iterable[Task]) -> Space:
    """Return the space that holds every one of `tasks`, which may differ in their ranges."""
    spaces = [task.space() for task in tasks]
    ranges = zip(*(space.observation for space in spaces), strict=True)
    return replace(spaces[0], observation=tuple(map(max, ranges)))


class Lane:
    """Trial `number` of `setup`. It calls `claim(bytes)` before it takes more memory."""

    def __init__(
        self,
        setup: CompiledSetup,
        space: Space,
        number: int,
        starts: Sequence[Player] | None,
        claim: Callable[[int], None],
    ) -> None:
        self.setup, self.space, self._claim = setup, space, claim
        task_stream, *seat_streams = streams(1 + space.seats, setup.seed, number, setup.generation)
        self.step = new_step(space, task_stream)
        self.clock = loop.new_clock(space.seats)
        self.clock.steps_left = setup.steps or _NEVER

        self.players = [
            Player(agent, seat, space, stream, starts[seat] if starts else None, claim)
            for seat, (agent, stream) in enumerate(zip(setup.agents, seat_streams, strict=True))
        ]
        self._watch = None if setup.tasks[0].trusted else watch.new_watch(space)

        room = setup.episodes or _NEVER
        if setup.steps:
            room = min(room, setup.steps, _FIRST_EPISODES)
        places = np.array(list(self._tallies().values()), np.uint32).reshape(-1, 2)
        claim(room * (size(log.new_log(1, space.seats, places)) - size(places)))
        self.log = log.new_log(room, space.seats, places)

        self._camera = None if number else Camera(list(setup.tasks), setup.episodes, setup.steps)
        self._begin_episode()

    @property
    def finished(self) -> bool:
        clock = self.clock
        ended = clock.episode == self.setup.episodes or clock.steps_left == 0 or self.step.diverged
        return bool(ended)

    @property
    def progress(self) -> float:
        """The share of the trial that is done."""
        episodes, steps = self.setup.episodes or _NEVER, self.setup.steps or _NEVER
        used = steps - self.clock.steps_left + self.clock.time * self.clock.playing
        return 1.0 if self.finished else float(max(self.clock.episode / episodes, used / steps))

    @property
    def ticks(self) -> int:
        """The ticks so far: one for each step, and one to start each episode."""
        clock = self.clock
        ended = int(clock.episode) + int(self.log.steps[: clock.episode].sum())
        return ended + int(clock.playing * (1 + clock.time))

    @property
    def filming(self) -> bool:
        return self._camera is not None and self._camera.rolling

    def calls(self, alarm: Array) -> list[Call]:
        step, clock = self.step, self.clock
        play = loop.task_stage(self.task.kernels, self.space.turns)
        calls = [Call((0,), play, (self.world, step, clock))]
        if self._watch is not None:
            calls.append(Call((0, 1), watch.watch, (self._watch, step, clock)))
        for player in self.players:
            *prepare, turn = loop.seat_stages(player.agent.kernels)
            state = player.memory, step, clock, np.uint64(player.seat)
            calls += [Call((1, k), body, state) for k, body in enumerate(prepare)]
            calls.append(Call((2,), turn, state))
        return [*calls, Call((3,), loop.close, (step, clock, self.log, alarm))]

    def attend(self) -> bool:
        """Do what the last tick left to Python. Return whether `calls` may have changed."""
        if self._camera and self._camera.rolling:
            self._camera.shoot(self.task.scene(self.world))
        if not self.step.pause:
            return False
        self.step.pause = False
        self.require_sound()
        if not self.clock.playing:
            self._end_episode()
            if not self.finished:
                self._begin_episode()
        for player in self.players:
            player.make_room(self._claim)
        return True

    def require_sound(self) -> None:
        """Raise an `InstepError` if the task has broken the contract."""
        if self._watch is not None:
            watch.raise_breach(self._watch)

    def outcome(self) -> Outcome:
        self._claim(size(self.log) * int(self.clock.episode) // len(self.log.steps))  # for a frame
        columns = log.columns(self.log, int(self.clock.episode), self._tallies())
        films = self._camera.films if self._camera else []
        return Outcome(columns, self._stop(), films, self.players if self.setup.followed else [])

    def _tallies(self) -> dict[str, tuple[int, int]]:
        """Return the place in `step.tally` of each count that is logged, by its column."""
        places: dict[str, tuple[int, int]] = {}
        for seat, agent in enumerate(self.setup.agents):
            counts = {name: k for k, name in enumerate(agent.tallies)}
            if self._watch is not None and agent.observes and not isinstance(agent, Guest):
                counts |= {"turns": TURNS, "new_states": NEW_STATES}
            places |= {f"{name}_{seat}": (seat, k) for name, k in counts.items()}
        return places

    def _stop(self) -> Stop | None:
        clock = self.clock
        if self.step.diverged:
            return "diverged"
        cut_short = clock.time == clock.limit < clock.max_steps and self.step.truncated.any()
        return "budget" if cut_short else None

    def _begin_episode(self) -> None:
        clock, episode = self.clock, int(self.clock.episode)
        if episode in self.setup.tasks:
            self.task = self.setup.tasks[episode]
            self.world = self.task.world()
            clock.max_steps = self.task.max_steps
        if episode == len(self.log.steps):
            self._extend_log()

        pauses = [len(self.log.steps), self.setup.episodes, *self.setup.tasks]
        if self._camera:
            self._camera.begin(episode, clock.steps_left)
            pauses.append(self._camera.next_cut(episode))
            clock.pause_steps = self._camera.closing_steps
        clock.pause_episode = min(pause for pause in pauses if pause and pause > episode)

    def _extend_log(self) -> None:
        """Make room for the rest of the budget at the present pace, so that little is copied."""
        room, held = len(self.log.steps), size(self.log)
        ahead = 1.05 * self.clock.steps_left / self.log.steps[-room // 4 :].mean()
        wanted = room + int(np.clip(ahead, room // 8 + 1, 64 * room))
        wanted = min(wanted, self.setup.episodes or wanted)
        self._claim(held * wanted // room)
        self.log = log.extended(self.log, wanted)
        self._claim(-held)

    def _end_episode(self) -> None:
        if self._camera:
            episode = int(self.clock.episode) - 1
            steps, truncated = int(self.log.steps[episode]), bool(self.log.truncated[episode])
            self._camera.end(episode, steps, truncated, finished=self._stop() is None)
