"""An episode of hidden pursuit with its conversation, for a replay."""

from typing import NamedTuple

from instep.core.scene import Film
from instep.frames.message import Message
from instep.logic.terms import Term, show
from instep.talk.hunt.hunters import NAME
from instep.tasks.pursuit.hidden import PREY, HiddenPursuit


class Take(NamedTuple):
    episode: int
    seat: int
    manner: str
    intention: int
    said: list[Message]
    expected: Term
    cells: list[int]
    caught: bool


def film(chase: HiddenPursuit, take: Take) -> Film:
    partner = f"h{take.seat}"
    lines = [
        f"{sender}: {show(performative if content is None else (performative, content))}"
        for _, sender, _, performative, content in take.said
    ]
    outlook = f"expects {partner} to go for {take.expected}" if take.expected else "expects nothing"
    return Film(
        episode=take.episode,
        steps=len(take.cells) - 1,
        truncated=not take.caught,
        scenes=[
            chase.scene(take.intention, time, cell, (NAME, partner))
            for time, cell in enumerate(take.cells)
        ],
        cast=f"{take.manner} {partner}",
        prologue=[*(lines or ["Nothing is said."]), f"{NAME} {outlook}."],
        epilogue=[f"{partner} went for {PREY[take.intention]}."],
    )
