"""A toy task with three seats, turns and masks, written as a user would write one.

The seats take turns to name a number from 0 to 2, and may not repeat the last one named. The game
lasts two rounds. Whenever a seat names its own number, each seat s is paid s + 1. With `early`,
seat 0 leaves after its first turn.
"""

from instep.compiled import Space, Task, TaskKernels, variables

SEATS, TURNS, NOTHING = 3, 6, 3


def show(game, step):
    for seat in range(SEATS):
        step.observation[seat, 0], step.observation[seat, 1] = game.turn, game.last
        step.moves[seat] = game.turn % SEATS == seat
        step.terminated[seat] = game.turn == TURNS or (game.early and seat == 0 and game.turn > 0)
        for number in range(3):
            step.legal[seat, number] = number != game.last


def reset(game, step):
    game.turn, game.last = 0, NOTHING
    show(game, step)


def move(game, step):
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
    kernels = TaskKernels(reset, move)

    max_steps: int = 100
    early: bool = False

    def space(self):
        return Space(SEATS, 3, (TURNS + 1, NOTHING + 1), masks=True, turns=True)

    def world(self):
        return variables(turn=0, last=0, early=self.early)
