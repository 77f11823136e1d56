"""Validated settings, with errors that name the key and the fix."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from instep.core.errors import InstepError, suggest

# Pydantic speaks of Python's types, and users write TOML's.
_EXPECTED = {
    "dict_type": "should be a table",
    "model_type": "should be a table",
    "list_type": "should be a list",
    "string_type": "should be text in quotes",
    "int_type": "should be a whole number",
    "float_type": "should be a number",
}


class Settings(BaseModel):
    """A table of a user's settings. Unknown keys are refused, and no type is guessed."""

    model_config = ConfigDict(
        frozen=True, strict=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and cls.model_config.get("extra") != "allow":
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _accept_whole_floats(cls, value: Any) -> Any:
        """People write a million steps as 1e6. A field that wants a float takes it back."""
        return (
            int(value)
            if isinstance(value, float) and value.is_integer() and abs(value) < 2**53
            else value
        )

    @classmethod
    def parse(cls, given: Any, where: str = "") -> Self:
        """Validate `given`, which the user wrote under the key `where`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InstepError(_describe(error.errors()[0], where)) from None


def _describe(error: ErrorDetails, where: str) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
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
