"""The user's own modules: finding them, and telling when they have been edited."""

import hashlib
import importlib
import re
import sys
import sysconfig
from collections.abc import Mapping
from functools import reduce
from importlib.machinery import PathFinder
from inspect import Parameter
from pathlib import Path
from types import ModuleType
from typing import Any

from instep.core.errors import InstepError, blamed, suggest
from instep.core.fingerprint import is_standard

_PYTHON = sysconfig.get_path("stdlib")
_imported: dict[str, tuple[Path, str | None]] = {}  # what we imported: its folder, and its digest


def resolve(reference: str, folder: Path) -> Any:
    """Return what "python:module:name" stands for. A module in `folder` is found first."""
    parts = re.fullmatch(r"(?i:python:)?+(\w[\w.-]*?)(?:\.py)?:([\w.]+)", reference.strip())
    if not parts:
        raise InstepError(
            f"{reference!r} should be written python:MODULE:NAME, where MODULE.py lies beside "
            "the experiment or is installed."
        )
    module, path = _module(parts[1], folder), parts[2]
    try:
        return reduce(getattr, path.split("."), module)
    except AttributeError:
        own = (k for k, v in vars(module).items() if getattr(v, "__module__", 0) == parts[1])
        raise InstepError(f"{parts[1]} has no {path!r}. {suggest(path, own)}") from None


def _module(name: str, folder: Path) -> Any:
    importlib.invalidate_caches()
    package = name.partition(".")[0]
    if package != "__main__" and PathFinder.find_spec(package, [str(folder)]):
        _prefer(folder, package)
    before = set(sys.modules)
    try:
        with blamed(f"importing {name}"):
            try:
                return importlib.import_module(name)
            except ModuleNotFoundError as error:
                if not f"{name}.".startswith(f"{error.name}."):
                    raise
                raise InstepError(f"there is no {name}.py in {folder}, nor installed.") from None
    finally:
        for new in sys.modules.keys() - before:
            if (file := _own_file(new)) and file.is_relative_to(folder):
                _imported[new] = folder, _digest(file)


def _prefer(folder: Path, package: str) -> None:
    """Make imports find the modules of `folder`, as they are now."""
    if is_standard(package):
        raise InstepError(f"{package}.py has the name of a module that Python needs. Rename it.")
    if any(noted != (folder, _digest(_own_file(name))) for name, noted in _imported.items()):
        while _imported:
            sys.modules.pop(_imported.popitem()[0], None)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def sources(module: str) -> dict[str, str]:
    """Digest the file of a user's module, and those of the modules imported from beside it."""
    near = _beside(root) if (root := _root(module)) else {}
    return {name: digest for name, file in near.items() if (digest := _digest(file))}


def own_sources() -> dict[str, bytes]:
    """Return the text of all the user's modules, by their paths from where they are imported."""
    roots = {root for module in own_modules() if (root := _root(module.__name__))}
    files = {name: file for root in sorted(roots) for name, file in _beside(root).items()}
    return {name: f.read_bytes() for name, f in files.items() if f.suffix == ".py" and f.is_file()}


def _root(module: str) -> Path | None:
    if (file := _own_file(module)) is None:
        return None
    return next(iter(file.parents[module.count(".") + (file.name == "__init__.py") :]), None)


def _beside(root: Path) -> dict[str, Path]:
    files = [f for f in map(_own_file, list(sys.modules)) if f and f.is_relative_to(root)]
    for importer in files:  # some are imported only later, inside a function
        files += {f for f in _imports(importer, root) if f not in files}
    return dict(sorted((file.relative_to(root).as_posix(), file) for file in files))


def _imports(file: Path, root: Path) -> list[Path]:
    source = file.read_bytes() if file.suffix == ".py" and file.is_file() else b""
    names = re.findall(rb"^[ \t]+(?:from|import) +([\w.]*\w)", source, re.MULTILINE)
    paths = (root.joinpath(*name.decode().split(".")).with_suffix(".py") for name in names)
    return [path for path in paths if path.is_file()]


def own_modules() -> list[ModuleType]:
    named = list(sys.modules.items())
    return [m for name, m in named if _own_file(name) and getattr(m, "__name__", None) == name]


def is_library(module: str) -> bool:
    """Tell whether a module is installed code, which goes by its version."""
    return module != "__main__" and module in sys.modules and _own_file(module) is None


def _own_file(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    if not file or is_standard(module) or module in ("__main__", "__mp_main__"):
        return None
    installed = "site-packages" in file or "dist-packages" in file or file.startswith(_PYTHON)
    return None if installed else Path(file).absolute()


def _digest(file: Path | None) -> str | None:
    """Line ends are left out, as a checkout on another system changes them."""
    if file is None or not file.is_file():
        return None
    return hashlib.sha256(b"\n".join(file.read_bytes().splitlines())).hexdigest()[:12]


def named_options(declared: Mapping[str, Parameter], given: dict[str, Any]) -> dict[str, Any]:
    """Return `given` with its keys spelt as a function has `declared` them, and refuse others."""
    spellings = {name.lower(): name for name in declared}
    options = {k if k in declared else spellings.get(k.lower(), k): v for k, v in given.items()}
    takes_any = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in declared.values())
    if not takes_any and (key := next((k for k in options if k not in declared), None)):
        raise InstepError(f"unknown key {key!r}. {suggest(key, declared)}")
    return options
