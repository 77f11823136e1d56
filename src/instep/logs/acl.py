"""FIPA-ACL messages in their string form (SC00070), and content in FIPA's bracketed languages.

The form is read by hand and not by a grammar, since `#5"hello` gives a string's length in bytes.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from instep.core.errors import InstepError
from instep.logic.terms import NIL, LimitError, Term
from instep.logs.content import LIST, MAX_LENGTH, MAX_NESTING, as_content, number_or_text
from instep.logs.records import Broken, Parsed, Record

Expression: TypeAlias = "str | list[Expression]"

NOBODY = {"sender": "(no sender)", "receiver": "(no receiver)"}  # both are optional in ACL

_TOKEN = re.compile(
    rb'\s*+(?:([()])|"((?:[^"\\]|\\.)*+)"|#([0-9]{1,9})"|([^\s()"]++)|(.))', re.DOTALL
)
_ESCAPE = re.compile(r'\\(["\\])')


class _Quoted(str):
    """A string, which is never a number, a keyword or a function's name."""

    __slots__ = ()


class _UnreadableError(InstepError):
    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


def read_acl(text: str, name: str) -> Iterator[tuple[int, Record | Broken]]:
    """Yield each message with its line. Without a conversation-id, replies are threaded."""
    data, line, counted = text.encode(errors="surrogatepass"), 1, 0
    threads: dict[str, str] = {}
    try:
        for offset, expression in _expressions(data):
            line, counted = line + data.count(b"\n", counted, offset), offset
            try:
                yield line, _record(expression, threads, f"{name}, line {line}")
            except InstepError as error:
                yield line, Broken(str(error))
    except _UnreadableError as error:
        line += data.count(b"\n", counted, error.offset)
        yield line, Broken(f"{error} Nothing after it can be read.")


def _expressions(data: bytes) -> Iterator[tuple[int, Expression]]:
    """Yield each outermost expression, and where it starts."""
    open_lists: list[list[Expression]] = []
    start = position = 0
    while token := _TOKEN.match(data, position):
        bracket, string, length, word, stray = token.groups()
        here, position = token.end() - len(token[0].lstrip()), token.end()
        start = start if open_lists else here
        item: Expression
        if bracket == b"(":
            open_lists.append([])
            if len(open_lists) > MAX_NESTING:
                raise _UnreadableError(f"brackets can nest at most {MAX_NESTING} deep.", here)
            continue
        if stray or (bracket and not open_lists):
            problem = "this quote is never closed." if stray else "this bracket closes nothing."
            raise _UnreadableError(problem, here)
        if length:
            position += int(length)
            item = _Quoted(_decoded(data[token.end() : position]))
        elif string is not None:
            item = _Quoted(_ESCAPE.sub(r"\1", _decoded(string)))
        else:
            item = open_lists.pop() if bracket else _decoded(word)
        if position - start > MAX_LENGTH:
            raise _UnreadableError(f"a message can have at most {MAX_LENGTH:,} bytes.", start)
        if open_lists:
            open_lists[-1].append(item)
        else:
            yield start, item
    if open_lists:
        raise _UnreadableError("the brackets of this message are never closed.", start)


def _decoded(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def _record(message: Expression, threads: dict[str, str], alone: str) -> Record:
    if not isinstance(message, list) or not message or type(message[0]) is not str:
        raise InstepError("an ACL message starts with a bracket and its performative.")
    given = _parameters(message[1:])
    record: dict[str, Any] = {k: v for k, v in given.items() if isinstance(v, str)}
    record |= {k: _names(given.get(k, [])) or [nobody] for k, nobody in NOBODY.items()}
    thread = record.get("conversation-id") or threads.get(record.get("in-reply-to", ""))
    thread = thread or record.get("in-reply-to") or record.get("reply-with")
    if thread and "reply-with" in record:
        threads[record["reply-with"]] = thread
    return record | {
        "conversation-id": thread or alone,
        "performative": message[0],
        "sender": record["sender"][0],
        "content": Parsed(_content(given.get("content", ""))),
    }


def _parameters(items: list[Expression]) -> dict[str, Expression]:
    if len(items) % 2 or not all(map(_is_keyword, items[::2])):
        raise InstepError("parameters come in pairs, as in `:language fipa-sl`.")
    return {str(key)[1:].lower(): value for key, value in zip(items[::2], items[1::2], strict=True)}


def _is_keyword(item: Expression) -> bool:
    return type(item) is str and item.startswith(":")


def _names(agents: Expression) -> list[str]:
    """Return the names in an agent-identifier, or in a set of them."""
    if isinstance(agents, str):
        return [str(agents)]
    if agents and str(agents[0]).lower() == "agent-identifier":
        if not isinstance(name := _parameters(agents[1:]).get("name"), str):
            raise InstepError("an agent-identifier needs a :name.")
        return [str(name)]
    return [name for agent in agents[1:] for name in _names(agent)]


def _content(content: Expression) -> Term:
    if isinstance(content, str):
        if not content.lstrip().startswith("("):
            return as_content(str(content))
        try:
            [(_, content)] = _expressions(content.encode(errors="surrogatepass"))
        except ValueError as error:
            if "nest" in str(error):
                raise LimitError(str(error)) from None
            return as_content(str(content))  # it only starts with a bracket
    # SL wraps all content in one more pair of brackets.
    return _term(content[0] if len(content) == 1 else content)


def _term(expression: Expression) -> Term:
    """`(buy :item bolts 4)` is `buy(item(bolts), 4)`."""
    if isinstance(expression, str):
        return str(expression) if type(expression) is _Quoted else number_or_text(expression)
    if not expression:
        return NIL
    head = _term(expression[0]) if type(expression[0]) is str else None
    named = type(head) is str and not _is_keyword(expression[0])
    name, parts, items = head.lower() if named and head else LIST, [], iter(expression[named:])
    for item in items:
        if _is_keyword(item):
            parts.append((str(item)[1:].lower(), _term(next(items, []))))
        else:
            parts.append(_term(item))
    return (name, *parts) if parts else name
