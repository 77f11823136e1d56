"""Agents written in Python. A compiled stand-in takes the seat, and notes when they are due."""

import copy
import inspect
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from instep.core.errors import InstepError
from instep.core.usercode import named_options
from instep.engine.states import frozen
from instep.kernel.compile import kernel
from instep.kernel.contract import Learner, SeatKernels
from instep.kernel.records import Record
from instep.kernel.step import Space

_LEARN, _REWARD, _ACT = range(3)  # the places in a stand-in's notes

_GIVEN = ("actions", "partners", "seat", "seed")
_SEEN = ("observation", "state", "legal")
_OFFERED = {
    "act": _SEEN,
    "learn": (*_SEEN, "reward", "partner_actions", "terminated", "truncated"),
}
_EXAMPLES = {
    "act": "act(self, observation, legal)",
    "learn": "learn(self, observation, reward, partner_actions, terminated), where the "
    "observation is the one that came next",
}


@kernel
def _note_act(notes: Any, step: Record, seat: int) -> None:
    notes[_ACT] = True


@kernel
def _note_learn(notes: Any, step: Record, seat: int) -> None:
    notes[_LEARN], notes[_REWARD] = True, step.reward[seat]


class Guest(Learner):
    """The user's class, or a function that makes an agent, or an agent to copy for each trial."""

    kernels = SeatKernels(_note_act, _note_learn)

    maker: Any = Field(exclude=True)
    options: dict[str, Any]

    @classmethod
    def of(cls, maker: Any, parameters: dict[str, Any], state: Any) -> "Guest":
        """Check all that can be checked before an agent is made."""
        if isinstance(maker, type) or _is_agent(maker):
            _methods(maker)
        elif not callable(maker):
            raise InstepError(f"{reprlib.repr(maker)} is no agent. Give a class with `act`.")
        return cls(maker=maker, options=_spelt_as_declared(maker, parameters), state=state)

    def described(self) -> dict[str, Any]:
        return self.options

    def memory(self, space: Space, stream: int, start: Any = None) -> Any:
        return np.zeros(3)

    def can_follow(self, earlier: Learner) -> bool:
        if not isinstance(earlier, Guest):
            return False
        return earlier.maker is self.maker and repr(earlier.options) == repr(self.options)

    def make(self, **given: int) -> Any:
        if _is_agent(self.maker):
            return copy.deepcopy(self.maker)
        wanted = _parameters(self.maker)
        return self.maker(
            **{k: given[k] for k in given if k in wanted} | copy.deepcopy(self.options)
        )


class Visit:
    """A Python agent in its seat. `observe()` returns the seat's observation."""

    def __init__(
        self,
        guest: Guest,
        agent: Any,
        notes: Any,
        step: Record,
        seat: int,
        observe: Callable[[], Any],
    ) -> None:
        self._notes, self._action, self._seat = notes.data, step.action.data, seat
        legal, did, none = step.legal[seat], step.joint_action[seat], len(step.legal[seat])
        terminated, truncated = step.terminated.data, step.truncated.data
        self._legal = legal
        sources: dict[str, Callable[[], Any]] = {
            "observation": lambda: _own(see()),
            "state": lambda: frozen(see()),
            "legal": lambda: legal.nonzero()[0].tolist(),
            "reward": lambda: self._notes[_REWARD],
            "partner_actions": lambda: [
                None if action == none else action
                for k, action in enumerate(did.tolist())
                if k != seat
            ],
            "terminated": lambda: bool(terminated[seat]),
            "truncated": lambda: bool(truncated[seat]),
        }

        def see() -> Any:
            observation = observe()
            return (
                guest.state(observation) if guest.state and observation is not None else observation
            )

        def bound(name: str, wanted: dict[str, str]) -> Callable[[], Any]:
            method, fetch = getattr(agent, name), [(k, sources[v]) for k, v in wanted.items()]
            return lambda: method(**{parameter: get() for parameter, get in fetch})

        methods = {name: bound(name, wanted) for name, wanted in _methods(agent).items()}
        self._act, self._learn = methods["act"], methods.get("learn")

    def attend(self) -> None:
        """Do what the stand-in was asked to do at the last tick."""
        notes = self._notes
        if notes[_LEARN] and self._learn:
            self._learn()
        if notes[_ACT]:
            self._action[self._seat] = self._checked(self._act())
        notes[_LEARN] = notes[_ACT] = 0.0

    def _checked(self, action: Any) -> int:
        if type(action) is not int and getattr(action, "shape", None) == ():
            action = action.item()  # a number of NumPy's, or of its like
        if isinstance(action, int) and 0 <= action < len(self._legal) and self._legal[int(action)]:
            return int(action)
        legal = reprlib.repr(self._legal.nonzero()[0].tolist())
        raise InstepError(
            f"`act` of seat {self._seat} returned {reprlib.repr(action)}, and its legal actions "
            f"were {legal}. Return one of them. An `act` with the parameter `legal` is given them."
        )


def _is_agent(thing: Any) -> bool:
    return not isinstance(thing, type) and hasattr(thing, "act")


def _own(observation: Any) -> Any:
    """An environment may write its next observation over this one."""
    try:
        hash(observation)
    except TypeError:
        return copy.deepcopy(observation)
    return observation


def _methods(agent: Any) -> dict[str, dict[str, str]]:
    """For each method of an agent or its class: what each of its parameters is to be given."""
    if not callable(getattr(agent, "act", None)):
        raise InstepError(f"the agent has no `act`. Add a method {_EXAMPLES['act']}.")
    return {name: _wanted(agent, name) for name in _OFFERED if hasattr(agent, name)}


def _wanted(agent: Any, name: str) -> dict[str, str]:
    parameters = list(_parameters(getattr(agent, name)).values())
    if isinstance(agent, type) and inspect.isfunction(inspect.getattr_static(agent, name)):
        del parameters[:1]  # self
    wanted = {}
    for position, parameter in enumerate(parameters):
        if parameter.name in _OFFERED[name]:
            wanted[parameter.name] = parameter.name
        elif parameter.kind is parameter.VAR_KEYWORD:
            wanted |= {key: key for key in _OFFERED[name] if key not in ("state", *wanted.values())}
        elif position == 0 and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            wanted[parameter.name] = "observation"
        elif _is_required(parameter):
            raise InstepError(
                f"`{name}` has the parameter {parameter.name!r}, and can be given only these: "
                f"{', '.join(_OFFERED[name])}. The usual form is {_EXAMPLES[name]}."
            )
    return wanted


def _spelt_as_declared(maker: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    declared = {} if _is_agent(maker) else _parameters(maker)
    options = named_options(declared, parameters)
    for name, parameter in declared.items():
        if _is_required(parameter) and name not in (*options, *_GIVEN):
            raise InstepError(
                f"the agent needs {name!r}. Set it beside the agent's name, or give it a default. "
                f"These are filled in for you: {', '.join(_GIVEN)}."
            )
    return options


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(function).parameters)


def _is_required(parameter: inspect.Parameter) -> bool:
    variable = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not variable
