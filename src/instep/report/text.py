"""A table of text, and how a terminal shows it."""

import io
import shutil
import textwrap
from dataclasses import dataclass

from rich import box, table
from rich.console import Console
from rich.text import Text

_RULED = box.Box("    \n    \n----\n    \n    \n    \n    \n    \n", ascii=True)  # under the header


@dataclass(frozen=True, repr=False)
class Table:
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    wraps: bool = False  # on a page, since its cells are sentences

    def records(self) -> list[dict[str, str]]:
        return [dict(zip(map(str.lower, self.header), row, strict=True)) for row in self.rows]

    def __repr__(self) -> str:
        width = shutil.get_terminal_size((120, 24)).columns
        drawn = table.Table(box=_RULED, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for title in self.header:
            drawn.add_column(Text(title), overflow="fold")
        for row in self.rows:
            drawn.add_row(*map(Text, row))  # as Text, a cell is never read as markup
        buffer = io.StringIO()
        Console(file=buffer, width=width, color_system=None, force_jupyter=False).print(drawn)
        lines = [line.rstrip() for line in buffer.getvalue().splitlines()]
        if self.note:
            lines += ["", *textwrap.wrap(self.note, min(width, 100))]
        return "\n".join(lines)
