"""A line of `doctor`'s report."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    status: Literal["ok", "warning", "failed"]
    subject: str
    finding: str  # and, unless all is well, what to do about it
