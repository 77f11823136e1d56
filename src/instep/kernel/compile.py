"""Compilation, and a disk cache that notices every edit."""

import hashlib
import inspect
import logging
import random
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from itertools import count
from types import SimpleNamespace
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic, register_jitable

from instep.core.errors import InstepError
from instep.core.fingerprint import borrowed, enclosed, fingerprint, is_standard, package_digest
from instep.kernel.handles import layout, rebuild

Kernel = Callable[..., Any]
F = TypeVar("F", bound=Kernel)

# Without Numba's runtime a kernel cannot allocate, and counts no references to its arrays.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_STAGE = types.void(types.CPointer(types.int64), types.int64, types.int64)
_GLOBAL_RANDOM = random.Random, np.random.RandomState

_log = logging.getLogger("instep")
_lock = threading.RLock()
_stages: dict[Hashable, tuple[int, Any]] = {}
_kernels: set[Kernel] = set()
_recipes: dict[str, tuple[Kernel, tuple[Any, ...]]] = {}


class _UnoptimisedLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass


class _LinkedOnlyLibrary(_UnoptimisedLibrary):
    """Gets no machine code of its own, which nothing would call. A kernel in it cannot print."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _InlineFirst(Compiler):  # type: ignore[misc]
    """Leaves a kernel unoptimised until it is inlined, where its arrays' lengths are known.

    Numba would optimise it alone first, and a loop that LLVM has once seen with an unknown length
    is never unrolled.
    """

    def compile_extra(self, function: Kernel) -> Any:
        codegen = self.state.targetctx.codegen()
        kind = _LinkedOnlyLibrary if is_standard(function.__module__) else _UnoptimisedLibrary
        self.state.library = kind(codegen, function.__qualname__)
        return super().compile_extra(function)


def kernel(function: F) -> F:
    """Let compiled code call `function`, inlined. From Python it runs as it is written.

    The user's functions are made kernels when they are met, and have their indices checked.
    """
    checks = {} if is_standard(function.__module__) else {"boundscheck": True}
    register_jitable(forceinline=True, pipeline_class=_InlineFirst, **_OPTIONS, **checks)(function)
    _kernels.add(function)
    return function


def compiled(function: F, name: str = "") -> F:
    """Compile `function` at its first call from Python, or load it from the cache.

    Numba's cache watches only a function's own file. The name of the cached file carries a digest
    of all our sources, so that an edit to a callee cannot leave old code running.
    """
    function.__qualname__ = f"{name or function.__name__}-{_package_digest()}"
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, so every process compiles
        dispatcher.enable_caching()
    return dispatcher  # type: ignore[no-any-return]


def stage(body: Kernel, example: tuple[Any, ...]) -> int:
    """Return the address of machine code that calls `body(*state)` for each of many handles.

    The states must be laid out like `example`. `run_stage` calls the address.
    """
    key = body, layout(example)
    with _lock:
        if key not in _stages:
            _stages[key] = _compile_stage(body, example)
        return _stages[key][0]


def _compile_stage(body: Kernel, example: tuple[Any, ...]) -> tuple[int, Any]:
    name = f"{body.__name__}-{_digest(fingerprint(body, _is_known), layout(example))}"

    # Closing over `body` or `example` would defeat the cache. Closing over their name does not.
    def over_handles(words: Any, handles: int, width: int) -> None:
        for index in range(handles):
            _apply(name, words, index * width)

    dispatcher: Any = compiled(over_handles, name)
    _recipes[name] = body, example
    _adopt(body, set())
    try:
        with event.install_listener("numba:compile", _Announcer()):
            dispatcher.compile(_STAGE)
    finally:
        del _recipes[name]
    code = dispatcher.overloads[_STAGE.args]
    return code.library.get_pointer_to_function(code.fndesc.llvm_func_name), dispatcher


def _intrinsic(definition: Kernel) -> Kernel:
    return intrinsic(prefer_literal=True)(definition)  # type: ignore[no-any-return]


@_intrinsic
def _apply(typing: Any, name: Any, words: Any, offset: Any) -> Any:
    """Rebuild the state whose handle starts at `words[offset]`, and call the body `name` on it."""
    if not isinstance(name, types.StringLiteral):
        return None
    body, example = _recipes[name.literal_value]
    function = typing.resolve_value_type(body)
    call = function.get_call_type(typing, tuple(map(numba.typeof, example)), {})

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        start = builder.gep(arguments[1], [arguments[2]])
        loads = (builder.load(builder.gep(start, [ir.IntType(64)(k)])) for k in count())
        state = [rebuild(context, builder, part, loads) for part in example]
        context.get_function(function, call)(builder, state)

    return types.void(name, words, offset), emit


@_intrinsic
def run_stage(_: Any, *signature: Any) -> Any:
    """Call the stage at an address on (address of handles, their count, their width)."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        address, words, *shape = (builder.extract_value(arguments[0], k) for k in range(4))
        convention = context.call_conv
        function = convention.get_function_type(_STAGE.return_type, _STAGE.args)
        status, _ = convention.call_function(
            builder,
            builder.inttoptr(address, function.as_pointer()),
            _STAGE.return_type,
            _STAGE.args,
            [builder.inttoptr(words, ir.IntType(64).as_pointer()), *shape],
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)

    return types.void(types.StarArgTuple([types.int64] * 4)), emit


@_intrinsic
def prefetch(_: Any, record: Any) -> Any:
    """Start loading `record` into the processor's cache, without waiting for it."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        byte, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch", fnty=ir.FunctionType(ir.VoidType(), [byte, flag, flag, flag])
        )
        start = builder.bitcast(arguments[0], byte)
        reach = min(record.size, 512)  # the hardware follows a longer record by itself
        last = [reach - 1] if reach not in (4, 8, 16) else []  # those never straddle two lines
        for offset in (*range(0, reach, 64), *last):
            line = builder.gep(start, [flag(offset)])
            builder.call(hint, [line, flag(0), flag(3), flag(1)])  # read, keep close, data

    return types.void(record), emit


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says why nothing seems to happen. Numba stays silent when it loads from the cache."""

    def on_start(self, _: Any) -> None:
        _announce()

    def on_end(self, _: Any) -> None:
        pass


@cache
def _announce() -> None:
    _log.info("Compiling the task and the learners. This can take half a minute, the first time.")


def _is_known(module: str) -> bool:
    return is_standard(module) or module.partition(".")[0] in ("numpy", "numba")


def _adopt(function: Any, seen: set[Kernel]) -> None:
    """Make a kernel of each function of the user's that `function` calls."""
    seen.add(function)
    if _is_known(function.__module__):
        used = list(enclosed(function).values())
    else:
        used = borrowed(function)
        if function not in _kernels:
            kernel(function)
        if any(isinstance(getattr(value, "__self__", None), _GLOBAL_RANDOM) for value in used):
            raise InstepError(
                f"{function.__name__} draws from a global random generator, so no run could be "
                "repeated. Draw with `uniform(step)` or `below(step, n)`."
            )
    for value in used:
        if inspect.isfunction(value) and value not in seen:
            _adopt(value, seen)


def _package_digest() -> str:
    return _digest(package_digest(), numba.config.BOUNDSCHECK)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
