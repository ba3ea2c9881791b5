"""Reading a spec, with errors that name the file and the line or setting."""

import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from aspects_db.errors import BadInput
from aspects_db.spec.model import Spec

MAX_SPEC_BYTES = 1_000_000
MAX_SEED_PAIRS = 1_000_000
_PROBLEMS_SHOWN = 5
_NO_BREAK_SPACE = "\xa0"  # comes unseen with text that is copied from a web page


def read_spec_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SPEC_BYTES + 1)
        if len(data) > MAX_SPEC_BYTES:
            raise BadInput(f"{path}: a spec may hold at most {MAX_SPEC_BYTES:,} bytes.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: a TOML file must be UTF-8. Save it again as UTF-8.") from None


def parse_spec(text: str, origin: str | Path = "the spec") -> Spec:
    try:
        spec = Spec.model_validate(tomllib.loads(text.replace(_NO_BREAK_SPACE, " ")))
    except ValidationError as error:
        problems = [f"{origin}: {_describe(problem)}" for problem in error.errors()]
        raise BadInput("\n".join(problems[:_PROBLEMS_SHOWN])) from None
    except ValueError as error:
        raise BadInput(f"{origin}: not valid TOML: {error}") from None
    except RecursionError:
        raise BadInput(f"{origin}: brackets are nested too deeply.") from None
    seeds = sum(len(aspect.left) + len(aspect.right) for aspect in spec.aspects.values())
    if seeds * len(spec.noun_list) > MAX_SEED_PAIRS:
        raise BadInput(f"{origin}: nouns times adjectives may be at most {MAX_SEED_PAIRS:,}.")
    return spec


def _describe(problem: ErrorDetails) -> str:
    setting = ".".join(part for part in problem["loc"] if isinstance(part, str))
    match problem["type"]:
        case "value_error":
            message = str(problem["ctx"]["error"])
        case "missing":
            message = "is missing"
        case "too_short":
            message = "may not be empty"
        case "model_type" | "dict_type":
            message = f"should be a table, written [{setting}]"
        case _:
            message = f"{problem['msg'].removeprefix('Input ')}, not {problem['input']!r:.60}"
    return f"{setting}: {message}" if setting else message
