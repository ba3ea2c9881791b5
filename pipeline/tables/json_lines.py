"""JSON Lines: an object to a line, whose keys are the columns."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from aspects_db.errors import BadInput
from aspects_db.pipeline.tables.header import Wanted
from aspects_db.pipeline.tables.rows import MAX_ROW_LENGTH, TOO_LONG, BadRow, Row, as_text

# Integers stay text, since a long id would otherwise pass Python's limit on digits.
_DECODER = json.JSONDecoder(parse_int=str)


def read_json_lines(lines: Iterator[str], wanted: Wanted) -> Iterator[Row | BadRow]:
    any_of = replace(wanted, required=[])
    seen: dict[str, None] = {}

    @lru_cache(maxsize=256)
    def columns(keys: tuple[str, ...]) -> dict[str, str]:
        found = {name: keys[at] for name, at in any_of.locate(keys).items()}
        seen.update(dict.fromkeys(keys if len(seen) < 100 else found.values()))
        return found

    for line, text in enumerate(lines, 1):
        if len(text) > MAX_ROW_LENGTH:
            yield BadRow(line, TOO_LONG)
        elif text.strip():
            try:
                record = _DECODER.decode(text)
                if not isinstance(record, dict):
                    yield BadRow(line, "it is not a JSON object")
                    continue
                keys = columns(tuple(record))
                if nested := [key for key in keys.values() if _is_nested(record[key])]:
                    yield BadRow(line, f"{nested[0]!r} holds an object, not text or a list of text")
                elif record:
                    yield Row(line, {name: as_text(record[key]) for name, key in keys.items()})
            except json.JSONDecodeError as error:
                yield BadRow(line, f"it is not JSON ({error.msg}: column {error.colno})")
            except RecursionError:
                yield BadRow(line, "it is nested too deeply")
    if not seen:
        raise BadInput(f"{wanted.path} is not JSON Lines. Write one whole object on each line.")
    wanted.locate(list(seen))  # any one line may leave a key out, so this is known only now


def _is_nested(value: object) -> bool:
    return any(isinstance(one, dict) for one in (value if isinstance(value, list) else [value]))
