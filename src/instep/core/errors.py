"""The errors that a user can put right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InstepError(ValueError):
    """A mistake in what the user supplied. The message names the place and the fix."""


class OutOfMemoryError(InstepError):
    """Going on would take more memory than the run may use."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that points from an unknown name to the known ones."""
    by_case = {option.lower(): option for option in known}
    if close := get_close_matches(name.lower(), by_case, n=1):
        return f"Did you mean {by_case[close[0]]!r}?"
    return f"Choose from: {', '.join(by_case.values())}." if by_case else "There are none."


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file or a key in front of the message of any mistake found inside."""
    try:
        yield
    except InstepError as error:
        raise type(error)(f"{place}: {error}") from None
