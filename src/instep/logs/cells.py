"""Numbers as a spreadsheet shows them, with a currency, grouped thousands or a decimal comma."""

import re
import unicodedata
from collections.abc import Iterable

from instep.core.errors import InstepError

_MONEY = r"(?:[$€£¥]|[A-Z]{3}(?= |$))?"
_NUMBER = re.compile(rf"(-?){_MONEY} ?(-?[0-9][0-9 ',.]{{0,30}}?) ?{_MONEY}")
_WRITTEN = {
    point: re.compile(
        rf"-?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[ '{group}][0-9]{{3}})+)(?:[{point}][0-9]+)?"
    )
    for point, group in (".,", ",.")
}


def decimal_point(cells: Iterable[str], separator: str) -> str | None:
    """Return the mark that these cells use. Where commas separate, a point is presumed."""
    shown = {point for cell in cells if len(found := _readings(cell)) == 1 for point in found}
    return shown.pop() if len(shown) == 1 else None if shown or separator == ";" else "."


def plain_number(cell: str, point: str | None) -> str:
    """Return a cell's number as Python writes it, or the cell if it holds anything else."""
    readings = _readings(cell)
    if len({*readings.values()}) < 2:
        return next(iter(readings.values()), cell)
    if point is None:
        raise InstepError(
            f"{cell!r} could be {' or '.join(readings.values())}. Save the numbers with no "
            "separator of thousands, and with other than three decimals."
        )
    return readings[point]


def _readings(cell: str) -> dict[str, str]:
    """Return the number in `cell` by each decimal point under which it is one."""
    if len(cell) > 40 or not (
        found := _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).strip())
    ):
        return {}
    return {
        point: found[1] + re.sub(f"[^-0-9{point}]", "", found[2]).replace(",", ".")
        for point, form in _WRITTEN.items()
        if form.fullmatch(found[2])
    }
