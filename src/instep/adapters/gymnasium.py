"""Gymnasium's environments. A tuple of action spaces has a seat for each, and any other has one."""

import sys
from collections.abc import Sequence
from operator import getitem
from typing import Any

import numpy as np

from instep.adapters import conventions as usual
from instep.core.errors import InstepError
from instep.core.usercode import is_library
from instep.engine.games import MOVES, WAITS, Game, News


def make(name: str, /, **options: Any) -> Any:
    import gymnasium

    try:  # its checker warns of a list of rewards
        return gymnasium.make(name, **{"disable_env_checker": True} | options)
    except gymnasium.error.Error as error:
        advice = " Name the package that has it, as in gymnasium:PACKAGE:ID." * (":" not in name)
        raise InstepError(f"{error}{advice}") from None


def own_registrations() -> list[Any]:
    """Return what the user's code has registered, of which a worker process would know nothing."""
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    homes = {spec.id: _home(spec.entry_point) for spec in registry.values()}
    own = {home for home in set(homes.values()) if not is_library(home.partition(".")[0])}
    return [registry[name] for name, home in homes.items() if home in own]


def _home(entry_point: Any) -> str:
    if isinstance(entry_point, str):
        return entry_point.partition(":")[0]
    return str(getattr(getattr(entry_point, "func", entry_point), "__module__", ""))


def register(specs: list[Any]) -> None:
    if specs:
        import gymnasium

        gymnasium.registry.update({spec.id: spec for spec in specs})


class Gym(Game):
    def __init__(self, env: Any) -> None:
        from gymnasium import spaces

        self._env, self._alone = env, not isinstance(env.action_space, spaces.Tuple | list | tuple)
        each = [env.action_space] if self._alone else env.action_space
        self._choices = [usual.listed_actions(space, f"seat {k}") for k, space in enumerate(each)]
        self.actions = list(map(len, self._choices))

    def reset(self, seed: int | None) -> News:
        self._seen, self._info = usual.unpacked(self._env.reset(seed=seed), usual.RESET)
        listed = isinstance(self._seen, Sequence) or np.ndim(self._seen) > 0
        if not (self._alone or (listed and len(self._seen) == len(self.actions))):
            raise InstepError(
                f"the environment has {len(self.actions)} action spaces in a tuple, one for each "
                "seat. Return a tuple of as many observations."
            )
        self._statuses, self._some_ended = [MOVES] * len(self.actions), False
        return [0] * len(self.actions), self._statuses

    def step(self, actions: Sequence[int]) -> News:
        if self._some_ended:  # they must still be given an action
            actions = [k * (now == MOVES) for k, now in zip(actions, self._statuses, strict=True)]
        chosen = tuple(map(getitem, self._choices, actions))
        returned = self._env.step(chosen[0] if self._alone else chosen)
        self._seen, rewards, terminated, truncated, self._info = usual.unpacked(
            returned, usual.STEP
        )
        if self._some_ended or terminated is not False or truncated is not False:
            now = map(usual.status, self._each(terminated), self._each(truncated))
            pairs = zip(now, self._statuses, strict=True)
            self._statuses = [new if old == MOVES else WAITS for new, old in pairs]
            self._some_ended = any(status != MOVES for status in self._statuses)
        return self._each(rewards), self._statuses

    def _each(self, value: Any) -> Any:
        """A single reward or flag holds for every seat."""
        if isinstance(value, dict):
            raise InstepError(f"`step` returned {value!r}. Give a list, in the order of the seats.")
        if type(value) is not list and not getattr(value, "ndim", isinstance(value, Sequence)):
            return [value] * len(self.actions)
        if len(value) != len(self.actions):
            raise InstepError(f"`step` returned {value!r} for {len(self.actions)} seats.")
        return value

    def observe(self, seat: int) -> tuple[Any, Any]:
        observation = self._seen if self._alone else self._seen[seat]
        mask = usual.mask_in(observation)
        if mask is None and self._info:  # one for each seat, or one with a mask for each
            each = isinstance(self._info, list | tuple)
            mask = usual.mask_in(self._info[seat] if each else self._info)
            mask = mask if mask is None or each or self._alone else mask[seat]
        return observation, mask

    def close(self) -> None:
        if hasattr(self._env, "close"):
            self._env.close()
