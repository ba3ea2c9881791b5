"""The spec's [dataset] table: what its makers say of a dataset when they publish it."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, field_validator

from aspects_db.spec.table import Table, as_list


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _without_blanks(lines: list[str]) -> list[str]:
    return list(filter(None, lines))


Line = Annotated[str, AfterValidator(_one_line)]
Lines = Annotated[list[Line], BeforeValidator(as_list), AfterValidator(_without_blanks)]


class Dataset(Table):
    title: Line = ""
    authors: Lines = []
    url: Line = ""
    license: Line = ""  # of the labels. Each image keeps its own

    # For Croissant's responsible-AI fields, before what was measured.
    limitations: Lines = []
    biases: Lines = []
    personal_information: Lines = []
    use_cases: Lines = []
    social_impact: Lines = []
    derived_from: Lines = []
    generated_by: Lines = []
    synthetic: bool = False

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if url and not re.fullmatch(r"(?i)https?://[^\s/?#@]+([/?#]\S*)?", url):
            raise ValueError("needs a web address with no login, as https://example.org/dogs")
        return url
