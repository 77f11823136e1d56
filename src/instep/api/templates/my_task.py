"""A compiled task. Try it with `instep check my_task.toml`, and `instep run my_task.toml`.

The rules are compiled by Numba. They may use numbers, `math`, the arrays of `world` and `step`, and
your own functions like them. An environment of PettingZoo or Gymnasium needs none of this: name a
function that returns it.
"""

import numpy as np

from instep.compiled import Space, Task, TaskKernels, below, variables

LEFT, STAY, RIGHT = range(3)


def reset(world, step):
    for seat in range(2):
        world.at[seat] = below(step, world.length)  # all chance comes from `step`
    show(world, step)


def move(world, step):
    for seat in range(2):
        world.at[seat] = min(max(world.at[seat] + step.action[seat] - STAY, 0), world.length - 1)
    met = world.at[0] == world.at[1] and world.at[0] in (0, world.length - 1)
    for seat in range(2):
        step.reward[seat] += 1.0 if met else -0.05
        step.terminated[seat] = met
    show(world, step)


def show(world, step):
    for seat in range(2):
        step.observation[seat, 0] = world.at[seat]
        step.observation[seat, 1] = world.at[1 - seat]


class Meeting(Task):
    """Two walkers must meet at either end of a corridor."""

    kernels = TaskKernels(reset, move)

    length: int = 7  # each of these is a key of [task]
    max_steps: int = 50

    def space(self):
        # An observation is two whole numbers, each from 0 to length - 1.
        return Space(seats=2, actions=3, observation=(self.length, self.length))

    def world(self):
        return variables(at=np.zeros(2, int), length=self.length)
