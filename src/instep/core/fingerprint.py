"""Digests of code and data, by which an edit is noticed."""

import dis
import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_MACHINERY = ("_abc_impl", "model_config")  # of classes; it follows from the rest


def fingerprint(value: Any, is_known: Callable[[str], bool]) -> str:
    """Digest `value` and all that it uses. The code of a known module goes by its name alone."""
    digest, queue = hashlib.sha256(), [value]
    seen: dict[int, tuple[int, Any]] = {}
    while queue:
        if isinstance(value := queue.pop(), int | float | str | bytes | None):
            digest.update(repr(value).encode())
        elif id(value) in seen:
            digest.update(b"again %d" % seen[id(value)][0])
        else:
            seen[id(value)] = len(seen), value  # held, so that its id is not used again
            parts = _parts(value, is_known)
            queue += [len(parts), *parts]
    return digest.hexdigest()[:12]


@cache
def package_digest() -> str:
    """Digest all of instep's sources. Line ends are left out, as they differ between systems."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"), key=lambda file: file.parts)
    lines = (line for file in files for line in file.read_bytes().splitlines())
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:12]


def _parts(value: Any, is_known: Callable[[str], bool]) -> list[Any]:
    match value:
        case np.ndarray() | np.generic() if not value.dtype.hasobject:
            return [str(value.dtype), value.shape, value.tobytes()]
        case ModuleType():
            return [value.__name__]
        case CodeType():
            return [value.co_code, value.co_names, value.co_varnames, value.co_consts]
        case FunctionType() if is_known(value.__module__):
            return [value.__module__, value.__qualname__, *enclosed(value).values()]
        case FunctionType():
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *borrowed(value)]
        case type() if is_known(value.__module__):
            return [value.__module__, value.__qualname__]
        case type():
            members = {k: v for k, v in vars(value).items() if callable(v) or k[:2] != "__"}
            return [value.__bases__, {k: members[k] for k in members if k not in _MACHINERY}]
        case MethodType() | staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case Mapping():
            return list(value.items())
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(value, key=repr)
    if wrapped := getattr(value, "__dict__", {}).get("__wrapped__"):  # by Numba, or by a cache
        return [wrapped]
    with suppress(Exception):  # what cannot be copied has no state that could reach a trial
        return [type(value), *value.__reduce_ex__(2)[1:3]]
    return [type(value)]


def enclosed(function: FunctionType) -> dict[str, Any]:
    """Return the variables that `function` closes over."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}


def borrowed(function: FunctionType) -> list[Any]:
    """Return the values that `function` takes from outside itself: for `np.pi`, the number."""
    scope = function.__globals__ | enclosed(function)
    values: list[Any] = []
    chained = False
    for instruction in _instructions(function.__code__):
        kind, name = instruction.opname, instruction.argval
        if chained and kind in ("LOAD_ATTR", "LOAD_METHOD"):
            values[-1] = getattr(values[-1], name, None)
        elif kind in ("LOAD_GLOBAL", "LOAD_DEREF") and name in scope:
            values.append(scope[name])
        else:
            chained = chained and kind == "EXTENDED_ARG"
            continue
        chained = isinstance(values[-1], ModuleType | type)
    return values


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def is_standard(module: str | None) -> bool:
    """Tell whether a module is Python's own, or instep's."""
    package = (module or "").partition(".")[0]
    return package == "instep" or package in sys.stdlib_module_names
