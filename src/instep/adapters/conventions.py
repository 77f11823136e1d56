"""What PettingZoo and Gymnasium have in common: spaces of actions, masks, and returned tuples."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from instep.core.errors import InstepError
from instep.engine.games import MOVES, TERMINATED, TRUNCATED
from instep.kernel.step import MAX_ACTIONS

RESET = "observations", "infos"
STEP = "observations", "rewards", "terminated", "truncated", "infos"


def listed_actions(space: Any, owner: object) -> Sequence[Any]:
    """Return every action of a Gymnasium space, in the order in which instep numbers them."""
    from gymnasium import spaces

    match space:
        case spaces.Discrete():
            first, counts = space.start, np.array(space.n)
        case spaces.MultiDiscrete():
            first, counts = space.start, space.nvec
        case spaces.MultiBinary():
            first, counts = 0, np.full(space.shape, 2)
        case spaces.Box() if space.dtype.kind in "iu":
            first, counts = space.low, space.high.astype(object) - space.low + 1
        case spaces.Tuple():
            parts = [listed_actions(part, owner) for part in space]
            picks = listed_actions(spaces.MultiDiscrete(list(map(len, parts))), owner)
            return [tuple(part[k] for part, k in zip(parts, ks, strict=True)) for ks in picks]
        case _:
            kind = "continuous" if isinstance(space, spaces.Box) else "not a finite list"
            raise InstepError(
                f"the actions of {owner} are {kind} ({space}), and a table needs discrete ones. "
                "Choose the environment's discrete mode under [task.options], or wrap it so that "
                "a few numbered actions stand for chosen values."
            )
    if (count := math.prod(sizes := counts.ravel().tolist())) > MAX_ACTIONS:
        raise InstepError(f"{owner} has {count:,} actions, and can have {MAX_ACTIONS:,}.")
    if not counts.ndim:
        return list(range(int(first), int(first) + count))
    actions = [first + np.reshape(index, counts.shape) for index in np.ndindex(*sizes)]
    return _Copies(action.astype(space.dtype) for action in actions)


class _Copies(list[Any]):
    """An environment may write over an array that it is given."""

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(index).copy()


def mask_in(holder: Any) -> Any:
    """Return the action mask in an observation or an info, or None."""
    return holder.get("action_mask") if isinstance(holder, dict) else None


def status(terminated: Any, truncated: Any) -> int:
    """Some environments set both flags. The task has then ended, whatever the clock says."""
    return TERMINATED if terminated else TRUNCATED if truncated else MOVES


def unpacked(returned: Any, parts: tuple[str, ...]) -> Any:
    if type(returned) not in (tuple, list) or len(returned) != len(parts):
        call = "reset" if parts is RESET else "step"
        raise InstepError(
            f"the environment's `{call}` returned {reprlib.repr(returned)}. "
            f"It should return ({', '.join(parts)})."
        )
    return returned
