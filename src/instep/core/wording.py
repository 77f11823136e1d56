"""Putting other people's text, and numbers of things, into our own."""


def visible(text: str) -> str:
    """Spell out the characters that would command a terminal, or that nothing can show."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def brief(text: str, length: int = 100) -> str:
    return visible(text if len(text) <= length else f"{text[: length - 3]}...")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
