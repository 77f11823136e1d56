"""The command line: argument parsing and printing only."""

import sys

from instep.cli.commands import app
from instep.cli.output import say
from instep.core.errors import InstepError


def main() -> None:
    try:
        app(prog_name="instep")
    except InstepError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(2)
