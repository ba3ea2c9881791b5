"""A model's scores for pairs. They are kept apart from the log, and never become verdicts."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from aspects_db.errors import BadInput
from aspects_db.pipeline.rules.verdicts import Words
from aspects_db.workspace import write_atomically

SUGGESTIONS_FILE = "suggestions.json"
MIN_NOUN, MIN_POLARITY = 0.8, 0.7


class Suggestion(BaseModel):
    adjective: str
    noun: str
    model: str
    photos: int
    noun_score: float
    polarity_score: float | None  # None where the opposite side has no photo

    @property
    def doubts(self) -> list[str]:
        weak_polarity = self.polarity_score is not None and self.polarity_score < MIN_POLARITY
        return ["noun"] * (self.noun_score < MIN_NOUN) + ["polarity"] * weak_polarity

    @property
    def summary(self) -> str:
        return f"doubts the {' and the '.join(self.doubts)}" if self.doubts else "looks right"


class _File(BaseModel):
    format: Literal[1] = 1
    labelled_by: Literal["model"] = "model"
    pairs: list[Suggestion] = []


def load_suggestions(root: Path) -> dict[Words, Suggestion]:
    path = root / SUGGESTIONS_FILE
    try:
        pairs = _File.model_validate_json(path.read_bytes()).pairs if path.exists() else []
    except ValidationError:
        raise BadInput(
            f"{path} is damaged, or from a later version. "
            "Delete it, and run `aspects-db review suggest` again."
        ) from None
    return {(one.adjective, one.noun): one for one in pairs}


def save_suggestions(root: Path, suggestions: dict[Words, Suggestion]) -> None:
    content = _File(pairs=[suggestions[words] for words in sorted(suggestions)])
    write_atomically(root / SUGGESTIONS_FILE, f"{content.model_dump_json(indent=1)}\n".encode())
