"""Markdown templates, in which users' words stay words."""

import re
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from aspects_db.wording import counted

_SPECIAL = re.compile(r"[\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_])|^[-+](?=[- ])")
_NUMBERED = re.compile(r"^(\d+)([.)] )")


def plain(value: object) -> str:
    """One line, with no control characters, which XML and YAML forbid."""
    return " ".join("".join(char if char.isprintable() else " " for char in str(value)).split())


def text(value: object) -> Markup:
    """Every value that a template prints goes through here."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, int):
        return Markup(f"{value:,}")
    return Markup(_NUMBERED.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", plain(value))))


def link(label: str, url: object) -> Markup:
    """Only the label, unless `url` is a web address."""
    if isinstance(url, str) and url.lower().startswith(("http://", "https://")):
        return Markup(f"[{text(label)}]({quote(url, ':/?&=@%#+,;', errors='replace')})")
    return text(label)


templates = Environment(
    loader=PackageLoader("aspects_db.pipeline", "."),
    finalize=text,
    undefined=StrictUndefined,
    trim_blocks=True,
)
templates.filters |= {"counted": counted, "link": link, "percent": "{:.1%}".format}
