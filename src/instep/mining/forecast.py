"""What comes next in a conversation: first the move, and then its content."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np

from instep.core.arrays import Array
from instep.logic.terms import RECORD, Term, Var, substitute, variables
from instep.logic.unify import match
from instep.mining.acts import Acts
from instep.mining.experience import OTHER, START, Contexts, Experience, topic
from instep.mining.odds import Options, chances
from instep.mining.patterns import bound
from instep.mining.relevance import Cues, Recall

# Before any fitting, a move goes by the counters, its party and its topic, and a content by its
# cases. Both keep to the frame's variables. `Thread.moves` and `contents` give the order.
MOVE_TRUST = np.array([1.0, 1.0, 1.0, 0.0, 0.0, 2.0])
CONTENT_TRUST = np.array([1.0, 0.5, 3.0])


class Way(NamedTuple):
    """A prefix of some frames."""

    frames: tuple[str, ...]
    patterns: tuple[Term, ...]  # party A, party B, and its steps' contents


@dataclass
class Forecaster:
    acts: Acts
    ways: Mapping[str, Way]  # by path
    experience: Experience
    cues: Cues
    weights: Array  # of each cue's states, for each act in turn
    move_trust: Array
    content_trust: Array

    def __post_init__(self) -> None:
        self.onward: dict[str, list[tuple[int, Way]]] = {}
        for path, way in self.ways.items():
            self.onward.setdefault(path[:-1], []).append((ord(path[-1]), way))


class Expected(NamedTuple):
    """A step of a frame that a conversation could take next."""

    frames: tuple[str, ...]
    content: Term  # its pattern, with the values that the conversation has fixed
    is_bound: bool  # there are some


class Thread:
    """A conversation so far."""

    def __init__(self, forecaster: Forecaster, parties: tuple[str, str]) -> None:
        self.parties, self._forecaster = parties, forecaster
        self._experience, self._moves = forecaster.experience, forecaster.experience.moves
        self._recall = Recall(forecaster.cues, self._moves)
        self._prefixes: tuple[str, ...] = (START,)
        self._topics: list[int] = []
        self._said: list[Term] = []
        self._here: tuple[Contexts, dict[int, Expected]] | None = None

    def add(self, act: int, content: Term) -> None:
        move, about = self._moves.of(act, content)
        self._recall.add(act, move, about, content)
        self._prefixes, self._here = self._experience.after(self._prefixes, chr(act)), None
        self._topics.append(about)
        self._said.append(content)

    @property
    def here(self) -> tuple[Contexts, dict[int, Expected]]:
        """Where it stands, and by act the next step of the frames that it is furthest into."""
        if self._here is None:
            contexts = self._experience.contexts(self._prefixes, self._topics, self._said)
            self._here = contexts, dict(self._expected())
        return self._here

    def _expected(self) -> Iterator[tuple[int, Expected]]:
        for prefix in "", *self._prefixes:
            for act, (frames, patterns) in self._forecaster.onward.get(prefix, ()):
                said = self._said[len(self._said) - len(prefix) :]
                bindings = bound(patterns, [*self.parties, *said]) if self._said else {}
                content = substitute(patterns[-1], bindings)
                yield act, Expected(frames, content, content != patterns[-1])

    def moves(self) -> Options:
        (contexts, expected), act = self.here, self._moves.act
        last, by_counters = self._prefixes[0], self._experience.act_chances
        usual = by_counters((last,))
        # Who the parties are is not known before the first message.
        theirs = by_counters((last, (last, self.parties[1]))) if self._said else usual
        topical, exact = self._experience.move_chances(contexts)
        on_any_topic = np.bincount(act, topical)
        odds = np.ones((len(MOVE_TRUST), len(act)), np.float32)
        odds[0] = by_counters(self._prefixes)[act]
        odds[1] = (theirs / usual)[act]
        odds[2] = topical / on_any_topic[act]
        odds[3] = (on_any_topic / usual)[act]
        odds[4] = exact / topical
        evidence = np.log(odds)
        for number, step in expected.items():
            if step.is_bound and type(topic(step.content)) is not Var:
                evidence[5, act == number] = -1
                evidence[5, self._moves.of(number, step.content)[0]] = 0
        return Options(evidence, self._recall.of_moves())

    def contents(self, move: int) -> tuple[list[Term], Options]:
        """Return the contents worth weighing for `move`. One more option stands for all others."""
        contexts, expected = self.here
        act = self.act_of(move)
        tallies, step = self._experience.contents(move, contexts), expected.get(act)
        pattern = step.content if step and step.is_bound else None
        is_open = pattern is None or bool(variables(pattern))

        # Each is weighed as the case that it was made from. One that the conversation supplies, or
        # that was never seen, also gets the chance that the cases leave for something new.
        cases = [*tallies[1].commonest, *tallies[2].commonest[:3]]
        models = {content: content for content in cases}
        supplied = self._recall.said(move)
        if not is_open:
            supplied += [pattern] if self._moves.of(act, pattern)[0] == move else []
        elif pattern is not None:
            for case in cases[:3]:
                recast = substitute(pattern, bound([pattern], [case]))
                if not variables(recast) and self._moves.of(act, recast)[0] == move:
                    models.setdefault(recast, case)
        found, columns = [*dict.fromkeys([*supplied, *models])], []
        for content in *found, _UNSEEN:
            chance, logs = float(content is _UNSEEN or content in supplied), []
            model = models.get(content, content)
            for counts, total, _ in tallies:
                if total:
                    chance = (counts.get(model, 0) + len(counts) * chance) / (total + len(counts))
                logs.append(log(chance))
            fits = is_open if content is _UNSEEN else self.fits(act, content)
            columns.append((logs[1], logs[-1] - logs[1], fits - 1))
        cues = self._recall.of_contents(move, found)
        return found, Options(np.array(columns).T, np.array(cues).T)

    def fits(self, act: int, content: Term) -> bool:
        """Tell whether `content` keeps to the values that the conversation has fixed for it."""
        step = self.here[1].get(act)
        return not step or not step.is_bound or match(step.content, content, {})

    def act_of(self, move: int) -> int:
        return int(self._moves.act[move])

    def outline(self, move: int) -> Term:
        """Return what is known of a content of `move` that has never been seen."""
        if self._moves.topic[move] != OTHER:
            examples = self._experience.contents(move, self.here[0])[1].commonest
            return _outline(examples[0]) if examples and type(examples[0]) is tuple else Var()
        step = self.here[1].get(self.act_of(move))
        return step.content if step and variables(step.content) else Var()

    def move_chances(self) -> Array:
        return chances(self.moves(), self._forecaster.move_trust, self._forecaster.weights)

    def content_chances(self, move: int) -> tuple[list[Term], Array]:
        found, options = self.contents(move)
        return found, chances(options, self._forecaster.content_trust, self._forecaster.weights)


_UNSEEN = object()


def _outline(content: Term) -> Term:
    """Keep the topic, and make all else a variable."""
    if type(content) is not tuple:
        return content
    name, first, *rest = content
    return name, _outline(first), *[(part[0], Var()) if name == RECORD else Var() for part in rest]
