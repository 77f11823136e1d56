"""A model's file: JSON, in which a term is a list with its name first."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from instep.core.errors import InstepError
from instep.core.files import check_format, read_text, write_text
from instep.frames.rulebook import Rulebook
from instep.logic.terms import Term, flaw
from instep.mining.acts import MAX_ACTS, Acts, Talk
from instep.mining.forecast import CONTENT_TRUST, MOVE_TRUST
from instep.mining.model import Dealing, Model
from instep.mining.relevance import Cues

FORMAT = 1
MAX_FILE = 2**28  # characters

_KIND = "frame model"
_START = json.dumps({"kind": _KIND})[:-1]


def as_term(value: Any) -> Term:
    """Return the term that JSON has turned into `value`."""
    term = _tuples(value)
    if term is not None and (problem := flaw(term)):
        raise ValueError(problem)
    return term


def _tuples(value: Any) -> Any:
    return tuple([_tuples(part) for part in value]) if type(value) is list else value


_Content = Annotated[Any, AfterValidator(as_term)]
_Path = list[Annotated[int, Field(ge=0, lt=MAX_ACTS)]]
_Weight = Annotated[FiniteFloat, Field(ge=-1000, le=1000)]


class _File(BaseModel):
    frames: str
    learned: list[str]
    acts: list[tuple[Literal[0, 1], str]] = Field(max_length=MAX_ACTS - 2)
    openings: dict[str, tuple[NonNegativeInt, NonNegativeInt]] = Field(min_length=2)
    paths: dict[str, _Path]
    counters: list[tuple[_Path, str | None, dict[int, Annotated[int, Field(gt=0, lt=2**53)]]]]
    cases: list[tuple[str, str, _Path, list[_Content]]]
    weights: dict[NonNegativeInt, _Weight]
    move_trust: list[_Weight] = Field(min_length=len(MOVE_TRUST), max_length=len(MOVE_TRUST))
    content_trust: list[_Weight] = Field(min_length=len(CONTENT_TRUST), max_length=len(CONTENT_TRUST))
    dealings: list[tuple[str, _Content, Literal["kept", "late", "wrong", "failed", "silent", "declined"]]]
    drop: tuple[str, ...]
    ignore: tuple[str, ...]


def is_model(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_START)) == _START.encode()


def save(model: Model, path: Path) -> None:
    def numbers(path: str) -> list[int]:
        return [*map(ord, path)]

    contexts = ((c, None) if isinstance(c, str) else c for c in model.counters)
    content = {
        "kind": _KIND,
        "format": FORMAT,
        "frames": str(model.rulebook),
        "learned": [frame.name for frame in model.rulebook.frames if frame.learned],
        "acts": model.acts.all[2:],
        "openings": model.acts.openings,
        "paths": {name: numbers(path) for name, path in model.paths.items()},
        "counters": [
            (numbers(prefix), party, dict(sorted(counts.items())))
            for (prefix, party), counts in zip(contexts, model.counters.values(), strict=True)
        ],
        "cases": [(*talk.parties, numbers(talk.path), talk.contents) for talk in model.cases],
        "weights": {int(place): model.weights[place] for place in np.flatnonzero(model.weights)},
        "move_trust": model.move_trust.tolist(),
        "content_trust": model.content_trust.tolist(),
        "dealings": model.dealings,
        "drop": model.drop,
        "ignore": model.ignore,
    }
    write_text(path, json.dumps(content))


def load(path: Path) -> Model:
    text = read_text(path, MAX_FILE)
    try:
        if not isinstance(content := json.loads(text), dict) or content.get("kind") != _KIND:
            raise ValueError
    except (ValueError, RecursionError):
        raise InstepError(
            "this is not a model from `instep frames learn`, or it has been cut short."
        ) from None
    check_format(content, FORMAT)
    try:
        return _model(_File.model_validate(content))
    except ValidationError as error:
        problem = f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}"
    except (ValueError, LookupError, RecursionError) as error:
        problem = str(error)
    raise InstepError(f"this model is damaged ({problem}). Learn it again.")


def _model(file: _File) -> Model:
    acts = Acts(file.acts, {name: [*counts] for name, counts in file.openings.items()})

    def path(numbers: list[int], length: int | None = None) -> str:
        if not all(0 <= number < len(acts) for number in numbers):
            raise ValueError("it counts an act that it does not list")
        if length not in (None, len(numbers)):
            raise ValueError("a path has the wrong length")
        return "".join(map(chr, numbers))

    book = Rulebook.parse(file.frames)
    frames = tuple(replace(frame, learned=frame.name in file.learned) for frame in book.frames)
    weights = np.zeros(len(acts) * len(Cues(acts).states))
    weights[[*file.weights]] = [*file.weights.values()]
    path([act for *_, counts in file.counters for act in counts])
    return Model(
        acts,
        Rulebook(frames, book.clauses),
        {frame.name: path(file.paths[frame.name], len(frame.steps)) for frame in frames},
        {path(p) if party is None else (path(p), party): n for p, party, n in file.counters},
        [Talk((a, b), path(p, len(contents)), contents) for a, b, p, contents in file.cases],
        weights,
        np.array(file.move_trust),
        np.array(file.content_trust),
        [Dealing(*dealing) for dealing in file.dealings],
        file.drop,
        file.ignore,
    )
