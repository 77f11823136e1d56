"""Times, however they are spelt, as seconds since 1970. One without a zone is taken as UTC."""

import re
import warnings
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from dateutil import parser

from instep.core.errors import InstepError
from instep.core.wording import brief

Dates: TypeAlias = Literal["day-first", "month-first", "seconds", "spreadsheet"]

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION = re.compile(
    r"([0-9]{1,15}\.?[0-9]*)\s*(ms|s|m|h|d|w|(?:sec|second|min|minute|hr|hour|day|week)s?)?"
)
_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?([eE]\+?[0-9]{1,2})?")
_CLOCK = re.compile(
    r"(?<![+\d:])(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s*([aApP])\.?[mM]\b\.?)?"
)
_FIPA = re.compile(r"(\d{8}T\d{6})(\d{3})[A-Za-z]?")
_NUMERIC_DATE = re.compile(r"(?<![\d./-])(\d{1,2})[./-] ?(\d{1,2})[./-] ?\d{2,4}")
_SERIAL_DAYS, _SERIAL_1970 = range(40_000, 60_000), 25_569  # a spreadsheet's 2009 to 2064


class Ambiguous(str):
    """A time whose meaning the rest of its file must settle."""

    __slots__ = ()


class Calendar:
    """Reads the times of one file, and gathers what they show of its way of writing them."""

    def __init__(self, dates: Dates | None = None) -> None:
        self._dates = dates
        self._shown: set[Dates] = set()
        self.doubts = False  # whether it has given a time that needs settling

    def read(self, given: Any) -> float | Ambiguous | None:
        if type(given) in (float, int) and 1e8 < given < 1e11 and self._dates != "spreadsheet":
            return float(given)
        if given is None or (text := str(given).strip()) in ("", "nan", "NaT"):
            return None
        if isinstance(given, date):
            return _seconds(datetime.fromisoformat(text))
        if _NUMBER.fullmatch(text):
            return self._of_number(text)
        try:
            return _seconds(datetime.fromisoformat(_FIPA.sub(r"\1.\2", text, 1)))
        except ValueError:
            pass
        if numeric := _NUMERIC_DATE.search(text):
            first, second = int(numeric[1]), int(numeric[2])
            if max(first, second) > 12:
                self._shown.add("day-first" if first > 12 else "month-first")
            elif first != second and not self._dates:
                _spelt(text, False)  # any other mistake is reported now
                return self._doubted(text)
            return _spelt(text, first > 12 or self._dates == "day-first")
        return _spelt(text, False)

    def read_deadline(self, given: Any) -> float | Ambiguous | None:
        """A deadline may be a length of time too. A day lasts to its end."""
        if given is None or isinstance(given, int | float):
            return self.read(given)
        if _DURATION.fullmatch(text := str(given).strip().lower()) and not _NUMBER.fullmatch(text):
            return duration(text)
        is_day = text and not (":" in text or _NUMBER.fullmatch(text) or _FIPA.match(text.upper()))
        return self.read(
            f"{given} 23:59:59.999" if is_day and text not in ("nan", "nat") else given
        )

    def settle(self, time: float | Ambiguous | None) -> float | None:
        if not isinstance(time, Ambiguous):
            return time
        if not _NUMBER.fullmatch(time):
            if len(orders := self._shown - {"seconds"}) == 1:
                return _spelt(time, "day-first" in orders)
            options = "day-first or month-first"
        elif "seconds" in self._shown:
            return float(time.replace(",", "."))
        else:
            options = "spreadsheet (for days) or seconds"
        raise InstepError(f"the time {str(time)!r} can be read in two ways. Set --dates {options}.")

    def _doubted(self, text: str) -> Ambiguous:
        self.doubts = True
        return Ambiguous(text)

    def _of_number(self, text: str) -> float | Ambiguous:
        number = float(text.replace(",", "."))
        if not abs(number) < 1e20:
            raise InstepError(f"{brief(text, 40)} is too large to be a time.")
        if self._dates == "spreadsheet":
            return round((number - _SERIAL_1970) * 86400, 3)
        if int(number) in _SERIAL_DAYS and not self._dates:
            return self._doubted(text)
        self._shown.add("seconds")
        while abs(number) > 1e11:  # milliseconds, or finer
            number /= 1000
        return number


def duration(given: str | float) -> float:
    """Return the seconds in `90`, `"90s"` or `"1.5 hours"`."""
    found = _DURATION.fullmatch(str(given).strip().lower())
    if not found or not float(found[1]):
        raise InstepError(f"{given!r} is not a length of time, such as 90s, 15m, 2h or 3d.")
    unit = found[2] or "s"
    return float(found[1]) * _UNITS.get(unit, _UNITS[unit[0]])


def spoken(seconds: float) -> str:
    unit = next((u for u in "dhm" if seconds >= 2 * _UNITS[u]), "s")
    return f"{seconds / _UNITS[unit]:.3g}{unit}"


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _spelt(text: str, day_first: bool) -> float:
    """The clock is read apart, so that the slow parser sees each day only once."""
    seconds, day = 0.0, text
    if clock := _CLOCK.search(text[:100]):
        hour, half = int(clock[1]), (clock[4] or "").lower()
        hour = hour % 12 + 12 * (half == "p") if half else hour
        if hour < 24 and int(clock[2]) < 60:
            seconds = hour * 3600 + int(clock[2]) * 60 + float((clock[3] or "0").replace(",", "."))
            day = f"{text[: clock.start()]}00:00{text[clock.end() :]}"
    if len(day) > 100 or (midnight := _midnight(day, day_first)) is None:
        raise InstepError(
            f"{brief(text, 40)!r} is not a date and time. Write it as 2027-01-31 14:05:00+01:00."
        )
    return midnight + seconds


@lru_cache(maxsize=2**12)
def _midnight(text: str, day_first: bool) -> float | None:
    """Return None if a part of the date is missing, or its zone is unknown."""
    try:
        with warnings.catch_warnings(action="error"):
            one, other = (
                parser.parse(text, default=datetime(year, year % 12, year % 12), dayfirst=day_first)
                for year in (2005, 2006)
            )
        return _seconds(one) if one == other else None
    except (ValueError, OverflowError, ArithmeticError, parser.UnknownTimezoneWarning):
        return None
