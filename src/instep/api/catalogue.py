"""What there is to start from: tasks, agents and templates."""

from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from instep.core.errors import InstepError, suggest
from instep.core.files import write_text
from instep.core.registry import AGENTS, TASKS
from instep.core.settings import Settings


def catalogue() -> dict[str, list[dict[str, Any]]]:
    """Describe the tasks and agents that an experiment can name, with parameters and defaults."""
    return {
        f"{registry.kind}s": [
            _describe(name, registry.load(name, name)) for name in registry.entries
        ]
        for registry in (TASKS, AGENTS)
    }


def _describe(name: str, kind: type[Settings]) -> dict[str, Any]:
    defaults, schema = kind().model_dump(), kind.model_json_schema()["properties"]
    parameters = [
        {
            "name": key,
            "default": defaults[key],
            "choices": entry.get("items", entry).get("enum"),
            "description": entry.get("description", ""),
        }
        for key, entry in schema.items()
    ]
    return {
        "name": name,
        "description": (kind.__doc__ or "").split("\n")[0],
        "parameters": parameters,
    }


def init(template: str = "experiment", out: str | PathLike[str] | None = None) -> Path:
    """Write a commented file to start from, and return its path. Nothing is overwritten."""
    sources = {Path(file.name).stem: file for file in (files("instep.api") / "templates").iterdir()}
    if template not in sources:
        raise InstepError(
            f"there is no template {template!r}. {suggest(template, sorted(sources))}"
        )
    path = Path(sources[template].name if out is None else out)
    if path.exists() and not (path.is_file() and path.stat().st_size == 0):
        raise InstepError(f"{path} already exists. Choose another name with --out.")
    write_text(path, sources[template].read_text(encoding="utf-8"))
    return path
