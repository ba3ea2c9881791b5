"""How far a selection that was not solved exactly may be from the best."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bound:
    """What no release could exceed. None where the selection is known to be the best in that."""

    images: int | None
    cells: int | None

    def describe(self, images: int, cells: int) -> str:
        remarks = []
        if self.cells:
            remarks.append(
                "Too many cells compete for photos to prove a selection the best. "
                f"This one has {cells:,} cells, and none has more than {self.cells:,}."
            )
        if self.images:
            gap = 1 - images / self.images
            remarks.append(
                "The selection was too large to solve exactly. The best one has at most "
                f"{self.images:,} images, and this is within {gap:.2%} of that."
            )
        return " ".join(remarks)
