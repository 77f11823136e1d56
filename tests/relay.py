"""A toy task with three seats, turns and masks, written as a user would write one.

The seats take turns to name a number from 0 to 2, and may not repeat the last one named. The game
lasts two rounds. Whenever a seat names its own number, each seat s is paid s + 1. With `early`,
seat 0 leaves after its first turn.
"""

from typing import NamedTuple

import numpy as np

from instep.kernel.compile import kernel
from instep.kernel.contract import Task, TaskKernels
from instep.kernel.records import Record, fields, record
from instep.kernel.step import Space

SEATS, TURNS, NOTHING = 3, 6, 3


class World(NamedTuple):
    game: Record


@kernel
def show(game, step):
    for seat in range(SEATS):
        step.observation[seat, 0], step.observation[seat, 1] = game.turn, game.last
        step.moves[seat] = game.turn % SEATS == seat
        step.terminated[seat] = game.turn == TURNS or (game.early and seat == 0 and game.turn > 0)
        for number in range(3):
            step.legal[seat, number] = number != game.last


@kernel
def reset(world, step):
    world.game.turn, world.game.last = 0, NOTHING
    show(world.game, step)


@kernel
def move(world, step):
    game = world.game
    mover = game.turn % SEATS
    if step.action[mover] == game.last:
        raise ValueError("an illegal action was taken")
    game.last = step.action[mover]
    for seat in range(SEATS):
        if not step.terminated[seat]:
            step.reward[seat] += (game.last == mover) * (seat + 1)
    game.turn += 2 if game.early and game.turn == 2 else 1
    show(game, step)


class Relay(Task):
    version = 1
    kernels = TaskKernels(reset, move)

    max_steps: int = 100
    early: bool = False

    def space(self):
        return Space(SEATS, 3, (TURNS + 1, NOTHING + 1), masks=True, turns=True)

    def world(self):
        return World(record(fields(turn=np.int64, last=np.int64, early=np.bool_), early=self.early))
