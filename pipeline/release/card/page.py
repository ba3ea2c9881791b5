"""A card while it is being written."""

from dataclasses import dataclass, field

from aspects_db.pipeline.release.card.markdown import text
from aspects_db.pipeline.release.format import CARD_FILE

CARD_FOLDER = "card"


@dataclass
class Page:
    paragraphs: list[str] = field(default_factory=list)
    pictures: dict[str, bytes] = field(default_factory=dict)

    def add(self, *paragraphs: str) -> None:
        self.paragraphs += filter(None, paragraphs)

    def show(self, name: str, description: str, picture: bytes) -> None:
        self.pictures[f"{CARD_FOLDER}/{name}"] = picture
        self.add(f"![{text(description)}]({CARD_FOLDER}/{name})")

    def files(self) -> dict[str, bytes]:
        return self.pictures | {CARD_FILE: ("\n\n".join(self.paragraphs) + "\n").encode()}
