"""Reading a TOML file that a user wrote."""

import re
import tomllib
from os import PathLike
from typing import Any

from instep.core.errors import InstepError
from instep.core.files import read_text

MAX_LENGTH = 2**20


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    text = read_text(path, MAX_LENGTH)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InstepError("its lists or tables are nested too deeply.") from None
    except ValueError as error:
        raise InstepError(f"not valid TOML: {error}.{_quote_line(text, str(error))}") from None


def _quote_line(text: str, message: str) -> str:
    line = re.search(r"at line (\d+)", message)
    return f" The line is: {text.split(chr(10))[int(line[1]) - 1].strip()[:80]!r}" if line else ""
