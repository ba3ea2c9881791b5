"""JSON objects whose keys are the columns: one to a line, or in an array."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.json_items import DECODER
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, TOO_LONG, BadRow, Row, as_text


def read_json_lines(lines: Iterator[str], wanted: Wanted) -> Iterator[Row | BadRow]:
    if_none = "is not JSON Lines. Write one whole object on each line."
    return read_objects(_decoded(lines), wanted, if_none)


def read_objects(
    objects: Iterable[tuple[int, object]], wanted: Wanted, if_none: str = "has no readable row."
) -> Iterator[Row | BadRow]:
    """Each object comes with its line. A BadRow in its place is passed on."""
    any_of = replace(wanted, required=[])
    seen: dict[str, None] = {}

    @lru_cache(maxsize=256)
    def columns(keys: tuple[str, ...]) -> list[tuple[str, str, str]]:
        found = {name: keys[at] for name, at in any_of.locate(keys).items()}
        seen.update(dict.fromkeys(keys if len(seen) < 100 else found.values()))
        return [(name, key, wanted.between(name)) for name, key in found.items()]

    for line, record in objects:
        if not isinstance(record, dict):
            yield record if isinstance(record, BadRow) else BadRow(line, "it is not a JSON object")
            continue
        keys = columns(tuple(record))
        if nested := [key for _, key, _ in keys if _is_nested(record[key])]:
            yield BadRow(line, f"{nested[0]!r} holds an object, not text or a list of text")
        elif record:
            yield Row(line, {name: as_text(record[key], between) for name, key, between in keys})
    if not seen:
        raise BadInput(f"{wanted.path} {if_none}")
    wanted.locate(list(seen))  # any one line may leave a key out, so this is known only now


def _decoded(lines: Iterator[str]) -> Iterator[tuple[int, object]]:
    for line, text in enumerate(lines, 1):
        try:
            if len(text) > MAX_ROW_LENGTH:
                yield line, BadRow(line, TOO_LONG)
            elif text.strip():
                yield line, DECODER.decode(text)
        except json.JSONDecodeError as error:
            yield line, BadRow(line, f"it is not JSON ({error.msg}: column {error.colno})")
        except RecursionError:
            yield line, BadRow(line, "it is nested too deeply")


def _is_nested(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(one, dict | list) for one in items)
