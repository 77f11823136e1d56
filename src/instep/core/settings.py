"""Validated settings, with errors that name the key and the fix."""

import re
import reprlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, WrapValidator, model_validator
from pydantic_core import ErrorDetails

from instep.core.errors import InstepError, suggest

# Pydantic speaks of Python's types, and users write TOML's.
_EXPECTED = {
    "dict_type": "should be a table",
    "model_type": "should be a table",
    "list_type": "should be a list",
    "string_type": "should be text in quotes",
    "int_type": "should be a whole number",
    "int_parsing": "should be a whole number",
    "int_from_float": "should be a whole number",
    "float_parsing": "should be a number",
    "float_type": "should be a number",
}


class Settings(BaseModel):
    """A table of a user's settings. Keys and choices may be in any letter case."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        table, fields = {}, cls.model_fields
        spellings = {name.lower(): name for name in fields}
        for typed, (key, value) in zip(given, lower_keys(given).items(), strict=True):
            if name := spellings.get(key):
                table[name] = _as_meant(key, value, fields[name].annotation)
            elif cls.model_config.get("extra") == "allow":
                table[str(typed)] = value
            else:
                raise ValueError(f"unknown key {key!r}. {cls.advice(key)}")
        return table

    @classmethod
    def advice(cls, key: str) -> str:
        """Say what to write in place of an unknown key."""
        return suggest(key, cls.model_fields)

    @classmethod
    def parse(cls, given: Any, where: str = "") -> Self:
        """Validate `given`, which the user wrote under the key `where`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InstepError(_describe(error.errors()[0], where)) from None


def lower_keys(given: Mapping[Any, Any]) -> dict[str, Any]:
    table = {str(key).lower(): value for key, value in given.items()}
    if len(table) < len(given):
        [(twice, _)] = Counter(str(key).lower() for key in given).most_common(1)
        raise ValueError(f"the key {twice!r} is given twice, in different cases. Keep one.")
    return table


def either(word: str = "") -> WrapValidator:
    """Validate a union of a number, a list or a table, and perhaps a word.

    A mistake is blamed on the member that the user seems to have meant.
    """

    def validate(given: Any, as_declared: Callable[[Any], Any]) -> Any:
        try:
            return as_declared(given.lower() if isinstance(given, str) else given)
        except ValidationError as error:
            simple = not isinstance(given, list | Mapping)
            meant = error.errors()[0 if simple else min(1, error.error_count() - 1)]
            problem = _describe(meant | {"loc": meant["loc"][1:]}, "")
            raise ValueError(
                problem.replace(", but", f' or "{word}", but') if word and simple else problem
            ) from None

    return WrapValidator(validate)


def plain(value: Any) -> Any:
    """Turn what Python users write, tuples and NumPy's numbers and arrays, into TOML's types."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(type(value), "tolist") else value


def _as_meant(key: str, value: Any, kind: Any) -> Any:
    value = value if kind is Any else plain(value)
    if get_origin(kind) is list and isinstance(value, list):
        return [_as_meant(key, item, get_args(kind)[0]) for item in value]
    if isinstance(value, str) and any(get_origin(k) is Literal for k in (kind, *get_args(kind))):
        return value.lower()
    if isinstance(value, bool) and kind is not bool and kind is not Any:
        # Pydantic would make it a number.
        raise ValueError(f"{key} cannot be {str(value).lower()}.")
    return value


def _describe(error: ErrorDetails, where: str) -> str:
    place = error["loc"][:-2] if error["loc"][-1:] == ("[key]",) else error["loc"]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        problem = "this key is required. Add it."
    else:
        expected = _EXPECTED.get(
            error["type"], re.sub("^(Input|List|Dictionary) | after validation.*", "", error["msg"])
        )
        problem = f"{expected}, but it is {reprlib.repr(error['input'])}."
    key = (where + path).removeprefix(".")
    return f"{key}: {problem}" if key else problem
