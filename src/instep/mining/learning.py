"""From a log to a model: cut, count, generalise, and then weigh the cues."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count, groupby, islice
from random import Random

from instep.core.errors import InstepError
from instep.frames.frame import ACTION, Frame, Step
from instep.frames.rulebook import Rulebook
from instep.logic.terms import Term, Var
from instep.logs.log import Log
from instep.mining import cutting
from instep.mining.acts import ENDING, UNKNOWN, Act, Acts, Talk
from instep.mining.experience import Experience, Moves
from instep.mining.forecast import CONTENT_TRUST, MOVE_TRUST, Thread
from instep.mining.model import Model
from instep.mining.odds import Options, fit
from instep.mining.patterns import next_pattern

MAX_CASES = 30_000  # messages. Counters cover the whole log, and cases a fair sample of it.
_MAX_CASE_TEXT, _MAX_CASE_LENGTH = 2**24, 1_000  # characters in all, and messages in one
_ENCOUNTERS = 400  # that a step's pattern is drawn from
_FOLDS, _MAX_OPTIONS, _MAX_EXAMPLES = 10, 2_000_000, 15_000


def learn(log: Log, earlier: Model, written: Rulebook, most: int) -> Model:
    """Return `earlier` with `written` and the log added, and at most `most` learned frames."""
    if not log.dialogues:
        raise InstepError("there are no messages to learn from.")
    dialogues = [dialogue.entries for dialogue in log.dialogues]
    acts = earlier.acts.extended(dialogues, (act for f in written.frames for act in _acts(f, 0)))
    talks = [acts.talk(entries) for entries in dialogues]
    cases = _sample(talks, earlier)

    paths = earlier.paths | {frame.name: _path(frame, acts, cases) for frame in written.frames}
    frames = {frame.name: frame for frame in (*earlier.rulebook.frames, *written.frames)}
    room = most - sum(frame.learned for frame in frames.values())
    shapes = Counter(piece for talk in cases for piece in talk.path.split(chr(UNKNOWN)))
    for path in cutting.paths(shapes, [*paths.values()], max(room, 0)):
        paths[_name(path, acts, paths)] = path

    counters = {context: dict(counts) for context, counts in earlier.counters.items()}
    experience = Experience(paths.values(), len(acts), Moves(len(acts), ()), counters)
    for (party, path), times in Counter((talk.parties[1], talk.path) for talk in talks).items():
        experience.count(party, path, times)

    patterns = _Patterns(cases)
    for name, path in paths.items():
        if (frame := frames.get(name)) is None or (frame.learned and patterns.encounters(path)):
            frame = Frame(
                name, tuple(map(Step, _steps(path, acts, patterns.of(path)))), learned=True
            )
        frames[name] = _counted(frame, path, experience)
    rulebook = Rulebook(tuple(frames.values()), (*earlier.rulebook.clauses, *written.clauses))
    model = Model(acts, rulebook, paths, counters, cases, drop=log.drop, ignore=log.ignore)
    _weigh(model, {id(talk) for talk in talks})
    return model


def _sample(talks: list[Talk], earlier: Model) -> list[Talk]:
    """Each conversation, of this log or an earlier one, has the same chance to be a case."""
    random = Random(0)
    share = len(earlier.cases) / max(earlier.conversations, 1)  # of the earlier ones, that are left
    drawn = [(random.random() * share, talk) for talk in earlier.cases]
    drawn += [(random.random(), talk) for talk in talks]
    cases, messages, text = [], 0, 0
    for _, talk in sorted(drawn, key=lambda pair: pair[0]):
        if len(talk.path) > _MAX_CASE_LENGTH:
            talk = Talk(talk.parties, *(part[:_MAX_CASE_LENGTH] for part in talk[1:]))  # type: ignore[arg-type]
        cases.append(talk)
        messages, text = messages + len(talk.path), text + len(repr(talk.contents))
        if messages >= MAX_CASES or text >= _MAX_CASE_TEXT:
            break
    return cases


def _acts(frame: Frame, opener: int) -> list[Act]:
    first = frame.steps[0].pattern[1]
    return [
        (opener ^ (step.pattern[1] is not first), step.pattern[0].lower()) for step in frame.steps
    ]


def _path(frame: Frame, acts: Acts, cases: list[Talk]) -> str:
    """A written frame is opened by A, unless the log has it more often opened by B."""
    either = acts.path(_acts(frame, 0)), acts.path(_acts(frame, 1))
    return max(either, key=lambda path: sum(path in talk.path for talk in cases))


def _name(path: str, acts: Acts, taken: Iterable[str]) -> str:
    said = [key for key, _ in groupby(acts.all[ord(act)][1] for act in path)]
    stem = re.sub(
        "[^a-z0-9]+", "_", "_".join(said if len(said) < 5 else [*said[:2], "to", said[-1]])
    )
    stem = stem[:60].strip("_") or "exchange"
    return next(name for n in count(1) if (name := f"{stem}_{n}".removesuffix("_1")) not in taken)


class _Patterns:
    """The parties and the contents' patterns on a path. Paths that start alike share them."""

    def __init__(self, cases: list[Talk]) -> None:
        self._cases = cases
        self._known: dict[str, tuple[Term, ...]] = {"": (Var("A"), Var("B"))}

    def encounters(self, path: str) -> list[Sequence[Term]]:
        found = (
            [*talk.parties, *talk.contents[place.start() : place.end()]]
            for talk in self._cases
            if path in talk.path
            for place in re.finditer(re.escape(path), talk.path)
        )
        return [*islice(found, _ENCOUNTERS)]

    def of(self, path: str) -> tuple[Term, ...]:
        if path not in self._known:
            earlier = self.of(path[:-1])
            self._known[path] = *earlier, next_pattern(earlier, self.encounters(path))
        return self._known[path]


def _steps(path: str, acts: Acts, patterns: tuple[Term, ...]) -> Iterable[Term]:
    parties, contents = patterns[:2], patterns[2:]
    for act, content in zip(path, contents, strict=True):
        side, performative = acts.all[ord(act)]
        step = performative, parties[side], parties[1 - side]
        if content is not None or performative == ACTION:
            step = *step, Var() if content is None else content  # type: ignore[assignment]
        yield step


def _counted(frame: Frame, path: str, experience: Experience) -> Frame:
    """Give each step its h_T. A prefix that an earlier model lacked counts only from now on."""
    steps, reached = [], 2**62
    for end, step in enumerate(frame.steps):
        reached = min(reached, experience.counters.get(path[:end], {}).get(ord(path[end]), 0))
        steps.append(replace(step, count=reached))
    return replace(frame, steps=tuple(steps))


def _weigh(model: Model, counted: set[int]) -> None:
    """Fit the weights to cases, each predicted as if it had not been seen."""
    forecaster = model.forecaster
    experience, size = forecaster.experience, len(model.acts) * len(forecaster.cues.states)
    left = min(_MAX_EXAMPLES, _MAX_OPTIONS // len(experience.moves))
    chosen = [talk for talk in model.cases if (left := left - len(talk.path)) + len(talk.path) > 0]
    moves: list[tuple[Options, int]] = []
    contents: list[tuple[Options, int]] = []

    def set_aside(fold: list[Talk], times: int) -> None:
        for talk in fold:
            experience.remember(talk, times)
            if id(talk) in counted:
                experience.count(talk.parties[1], talk.path, times)

    for fold in (chosen[k::_FOLDS] for k in range(_FOLDS)):
        set_aside(fold, -1)
        for talk in fold:
            thread = Thread(forecaster, talk.parties)
            for act, content in zip(
                [*map(ord, talk.path), ENDING], [*talk.contents, None], strict=True
            ):
                move, _ = experience.moves.of(act, content)
                moves.append((thread.moves(), move))
                found, options = thread.contents(move)
                contents.append((options, found.index(content) if content in found else len(found)))
                thread.add(act, content)
        set_aside(fold, 1)

    model.move_trust, of_moves = fit(moves, MOVE_TRUST, size)
    model.content_trust, of_contents = fit(contents, CONTENT_TRUST, size)
    model.weights = of_moves + of_contents  # no cue is in both
    del model.forecaster  # it is built again from what a file would hold, to give the same answers
