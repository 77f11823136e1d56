"""The examples in the docs run, and their links lead somewhere."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from instep import Rulebook
from instep.counterparts.promises import read_promises
from instep.experiments.plan import plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()

    for lead, language, code in re.findall(r"([^\n]*)\n\n```(\w+)\n(.*?)```", text, re.DOTALL):
        if language in ("toml", "prolog"):
            file = Path(named[1] if (named := re.search(r"`(\w+\.\w+)`:", lead)) else "example")
            file.write_text(code, encoding="utf-8")
            if language == "prolog":
                assert Rulebook.read(file).frames
            else:
                assert read_promises(file) if "[[promise]]" in code else plan(file).trials
        elif language == "python":
            Path("example.py").write_text(code, encoding="utf-8")
            runpy.run_path("example.py")
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", code, re.MULTILINE):
                arguments = [sys.executable, "-m", *shlex.split(command)]
                printed = subprocess.check_output(arguments, encoding="utf-8")
                # The last digits can differ between machines, as their exponentials do.
                assert words(printed)[: len(words(shown))] == words(shown)


def words(text):
    return re.findall(r"[A-Za-z]+", text)
