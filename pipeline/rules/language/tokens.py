"""Cutting a line into words."""

import html
import re
from collections.abc import Iterable

import regex

from aspects_db.pipeline.rules.language import english
from aspects_db.spec.words import WORD, spelling

# In scripts with no spaces each character is taken for a word, and a term for a row of them.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_SPACED_WORD = rf"[{WORD.removesuffix('+')}--{_UNSPACED}]+"
_MARKS = r"'s\b|[^\w\s]"
_TOKEN = regex.compile(rf"(?V1){_UNSPACED}\p{{M}}*|{_SPACED_WORD}(?:-{_SPACED_WORD})*|{_MARKS}")
_ASCII_TOKEN = re.compile(rf"[a-z0-9]+(?:-[a-z0-9]+)*|{_MARKS}")  # the same, in half the time
_NOT_PROSE = re.compile(r"https?://\S+|www\.\S+|@\w+|</?[a-z][^<>]*>")
_INLINE_MARKUP = re.compile(r"</?(?:a|b|i|em|strong)\b[^<>]*>")
_ENTITY = re.compile(r"&#?\w{1,8};")
_NEGATIVE_ENDING = re.compile(r" ?n't\b")
_PLAIN_MARKS = str.maketrans("\u2019\u2010\u2011", "'--")

_TWO_CAPITALS = re.compile(r"\b([A-Z][a-z]+) (?=([A-Z][a-z]+))")
_IN_SENTENCE = re.compile(r"(?<=[a-z] )")
_LOWER_CASE_WORD = re.compile(r"\b[a-z]{4}")


def lines_of(text: str) -> list[str]:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).splitlines()


def tokens_of(line: str) -> list[str]:
    """Words and punctuation, in lower case. An address or an HTML tag becomes a "|"."""
    is_ascii = line.isascii()
    line = line.lower() if is_ascii else spelling(line).translate(_PLAIN_MARKS)
    if "<" in line or "@" in line or "/" in line or "www." in line:
        line = _NOT_PROSE.sub("|", _INLINE_MARKUP.sub("", line))
    if "n't" in line:
        line = _NEGATIVE_ENDING.sub(" not", line)
    return (_ASCII_TOKEN if is_ascii else _TOKEN).findall(line)


def words_of(term: str) -> list[str]:
    return [word for token in tokens_of(term) for word in token.split("-") if word]


def names_in(line: str) -> set[str]:
    """The words that open a name in ordinary prose: "old" in "a walk down Old Street"."""
    found = list(_TWO_CAPITALS.finditer(line))
    # Title Case says nothing.
    is_prose = found and len(_LOWER_CASE_WORD.findall(line)) >= len(found)
    return {
        match[1].lower()
        for match in found
        if match.groups() in english.NAMES or (is_prose and _IN_SENTENCE.match(line, match.start()))
    }


class Terms:
    """Makes one token of each term, whether it is written with spaces, hyphens or neither."""

    def __init__(self, terms: Iterable[str]) -> None:
        """Each term is its words with a space between them."""
        self._terms = set(terms)
        self._solid = {term.replace(" ", ""): term for term in sorted(self._terms)}
        self._lengths: dict[str, list[int]] = {}
        for words in sorted(map(str.split, self._terms), key=len, reverse=True):
            if len(words) > 1 and len(words) not in self._lengths.setdefault(words[0], []):
                self._lengths[words[0]].append(len(words))
        self._starts = self._lengths.keys() | (self._solid.keys() - self._terms)

    def solid(self, text: str) -> str | None:
        """The term that is `text` when written with no spaces."""
        return text if text in self._terms else self._solid.get(text)

    def join(self, tokens: list[str]) -> list[str]:
        if self._starts.isdisjoint(tokens):
            return tokens
        joined, at = [], 0
        while at < len(tokens):
            if tokens[at] not in self._starts:
                joined.append(tokens[at])
                at += 1
                continue
            term, length = self.solid(tokens[at]) or tokens[at], 1
            for count in self._lengths.get(tokens[at], ()):
                if (longer := " ".join(tokens[at : at + count])) in self._terms:
                    term, length = longer, count
                    break
            joined.append(term)
            at += length
        return joined
