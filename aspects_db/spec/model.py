"""The spec's tables, keys and defaults."""

import difflib
import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from aspects_db.spec.words import cell_name, clean_tag, plain_word

MAX_WORD_LENGTH = 100


def _check_word(text: str) -> str:
    if not clean_tag(text):
        raise ValueError(f"{text!r} has no letter or digit")
    if "," in text:
        raise ValueError(f'{text!r} holds a comma; quote each word by itself, as in ["a", "b"]')
    if len(text) > MAX_WORD_LENGTH:
        raise ValueError(f"{text[:20]!r}... is longer than {MAX_WORD_LENGTH} characters")
    return plain_word(text)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _first_spellings(words: list[str]) -> list[str]:
    """Words that make the same tag are one word."""
    by_tag: dict[str, str] = {}
    for word in words:
        by_tag.setdefault(clean_tag(word), word)
    return list(by_tag.values())


def did_you_mean(word: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


Word = Annotated[str, AfterValidator(_check_word)]
Words = Annotated[list[Word], BeforeValidator(_as_list), AfterValidator(_first_spellings)]
Texts = Annotated[list[str], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=0, le=10**12)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}".{_suggest_key(key, cls)}')
        return values


class Aspect(Table):
    left: Annotated[Words, Field(min_length=1)]
    right: Annotated[Words, Field(min_length=1)]


class Thesaurus(Table):
    rounds: Annotated[int, Field(ge=0, le=10)] = 2
    exclude: Annotated[list[Word], BeforeValidator(_as_list)] = []
    child_nouns: Words = []
    senses: dict[Word, Texts] = {}


class Crawl(Table):
    licenses: Annotated[list[Annotated[int, Field(ge=0, le=16)]], Field(min_length=1)] = list(
        range(1, 17)
    )
    image_size: Annotated[int, Field(ge=75, le=6144)] = 500
    max_per_pair: Annotated[Count, Field(ge=1)] = 5000
    tags_per_query: Annotated[int, Field(ge=1, le=200)] = 20
    calls_per_hour: Annotated[Count, Field(ge=1)] = 3400
    downloads_per_second: Annotated[float, Field(gt=0)] = 10


class Filters(Table):
    pair_min: Count = 20
    polarity_min: Count = 100
    noun_min_images: Count = 500
    noun_min_aspects: Count = 2
    noun_rule: Literal["either", "both"] = "either"
    aspect_min: Count = 500
    duplicate_distance: Annotated[int, Field(ge=0, le=16)] = 6
    max_per_owner: Count = 0
    pair_min_owners: Count = 0


class Release(Table):
    seed: int = 0
    splits: list[Annotated[float, Field(ge=0)]] = [0.5, 0.2, 0.3]
    zero_shot: Texts = []
    description: str = ""

    @field_validator("splits")
    @classmethod
    def _check_shares(cls, shares: list[float]) -> list[float]:
        if len(shares) != 3 or not math.isclose(sum(shares), 1, abs_tol=1e-6):
            raise ValueError("needs shares for train, dev and test that sum to 1: [0.5, 0.2, 0.3]")
        return shares

    @field_validator("zero_shot")
    @classmethod
    def _tidy_cells(cls, cells: list[str]) -> list[str]:
        return sorted({"/".join(map(plain_word, cell.split("/"))) for cell in cells})


class Spec(Table):
    nouns: dict[str, Words]
    aspects: Annotated[dict[str, Aspect], Field(min_length=1)]
    thesaurus: Thesaurus = Thesaurus()
    crawl: Crawl = Crawl()
    filters: Filters = Filters()
    release: Release = Release()

    @property
    def noun_list(self) -> list[str]:
        """Every noun once, in the order written."""
        return _first_spellings([noun for group in self.nouns.values() for noun in group])

    @property
    def zero_shot_cells(self) -> set[tuple[str, str]]:
        """The (noun, aspect) of each cell in `release.zero_shot`."""
        cells = self._cells_by_name()
        return {cells[name] for name in self.release.zero_shot}

    def _cells_by_name(self) -> dict[str, tuple[str, str]]:
        return {
            plain_word(cell_name(noun, aspect)): (noun, aspect)
            for noun in self.noun_list
            for aspect in self.aspects
        }

    @field_validator("aspects")
    @classmethod
    def _check_aspects(cls, aspects: dict[str, Aspect]) -> dict[str, Aspect]:
        if len({_check_word(name) for name in aspects}) < len(aspects):
            raise ValueError("two aspects have names that differ only in case or spacing")
        homes: dict[str, str] = {}
        clashes = []
        for name, aspect in aspects.items():
            for side, words in (("left", aspect.left), ("right", aspect.right)):
                here = f"aspects.{name}.{side}"
                for word in words:
                    if (home := homes.setdefault(clean_tag(word), here)) != here:
                        clashes.append(f'"{word}" is in both {home} and {here}')
        if clashes:
            raise ValueError(f"{'; '.join(clashes)}. A word belongs to one side of one aspect.")
        return aspects

    @model_validator(mode="after")
    def _check_cells(self) -> Self:
        if not self.noun_list:
            raise ValueError('nouns: name at least one, as in animals = ["dog"]')
        known = self._cells_by_name() if self.release.zero_shot else {}
        for cell in self.release.zero_shot:
            if cell not in known:
                raise ValueError(
                    f'release.zero_shot: "{cell}" is not a noun/aspect of this spec.'
                    + did_you_mean(cell, list(known))
                )
        return self


def _suggest_key(key: str, table: type[Table]) -> str:
    """Name the table that a misplaced key belongs in, or else the nearest key of this one."""
    for name, field in Spec.model_fields.items():
        if key in getattr(field.annotation, "model_fields", ()):
            return f" It belongs under [{name}]."
    return did_you_mean(key, list(table.model_fields))
