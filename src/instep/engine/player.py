"""An agent in one trial."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from instep.engine.guests import Guest
from instep.engine.sight import Sight
from instep.kernel.contract import Learner
from instep.kernel.handles import size
from instep.kernel.step import MAX_RANGE, Space


class Player:
    """It may take over from an `earlier` one, and calls `claim(bytes)` before it takes memory."""

    def __init__(
        self,
        agent: Learner,
        seat: int,
        space: Space,
        stream: int,
        earlier: "Player | None",
        claim: Callable[[int], None],
    ) -> None:
        self.agent, self.seat, self.stream = agent, seat, stream
        if earlier and not agent.can_follow(earlier.agent):
            earlier = None
        if agent.state and not isinstance(agent, Guest):  # it sees the number of a state
            padding = (1,) * (len(space.observation) - 1)
            space = replace(space, observation=(MAX_RANGE, *padding))

        start = earlier and earlier.memory
        claim(size(start))
        self.memory: Any = agent.memory(space, stream, start)
        claim(size(self.memory) - size(start))

        # What it keeps in Python: the numbers of its states, or the user's own agent.
        self.sight: Sight = copy.deepcopy(earlier.sight) if earlier else Sight(agent.state)
        self.guest: Any = earlier and copy.deepcopy(earlier.guest)

    def make_room(self, claim: Callable[[int], None]) -> None:
        if self.agent.is_full(self.memory):
            held = size(self.memory)
            claim(2 * held)  # the old arrays and the new are alive together
            self.memory = self.agent.grown(self.memory)
            claim(size(self.memory) - 3 * held)
