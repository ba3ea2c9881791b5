"""Markdown in which users' words stay words."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

_SPECIAL = re.compile(r"[\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_])|^[-+](?=[- ])")
_NUMBERED = re.compile(r"^(\d+)([.)] )")


def plain(value: object) -> str:
    """One line, with no control characters, which XML and YAML forbid."""
    words = str(value)
    if not words.isprintable():
        words = "".join(char if char.isprintable() else " " for char in words)
    return " ".join(words.split())


def text(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return _NUMBERED.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", plain(value)))


def link(label: str, url: object) -> str:
    """Only the label, unless `url` is a web address."""
    if isinstance(url, str) and url.lower().startswith(("http://", "https://")):
        return f"[{text(label)}]({quote(url, ':/?&=@%#+,;', errors='replace')})"
    return text(label)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, words: int = 1) -> str:
    """The first `words` columns are aligned to the left, and the rest to the right."""
    rule = ["---" if column < words else "---:" for column in range(len(header))]
    lines = [map(text, header), rule, *(map(text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items if item)


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
