"""Rule 7 as an integer program over groups of interchangeable photos."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from aspects_db.errors import AspectsDbError
from aspects_db.pipeline.rules.pool import Cell
from aspects_db.spec import Filters

Options = tuple[tuple[int, int], ...]
"""The sides that a group's photos could serve, each with how much it is preferred there."""
Terms = Mapping[int, float]
"""A weighted sum of variables."""


class ReleaseProgram:
    """All valid releases of some groups of photos. Each method picks one by its own measure."""

    def __init__(
        self, groups: Mapping[Options, int], cells: Sequence[Cell], filters: Filters
    ) -> None:
        self._upper: list[float] = []
        self._whole: list[bool] = []
        self._rows: list[tuple[Terms, float, float]] = []
        self._photos = sum(groups.values())

        # How many of a group's photos serve each side. For whole cell sizes this is a transport
        # problem, whose corners are whole, so the solver need not be made to branch on them.
        self._flows: dict[Options, list[int]] = {}
        into: dict[int, list[int]] = defaultdict(list)
        for options, size in groups.items():
            flows = self._flows[options] = [self._variable(size, whole=False) for _ in options]
            if len(flows) > 1:
                self._require(dict.fromkeys(flows, 1), most=size)
            for (side, _), flow in zip(options, flows, strict=True):
                into[side].append(flow)

        self._kept: list[int] = []  # whether each cell is in the release
        self._size: list[int] = []  # its images on each side
        for cell in range(len(cells)):
            sides = into[2 * cell], into[2 * cell + 1]
            limit = min(sum(self._upper[flow] for flow in side) for side in sides)
            kept, size = self._variable(1), self._variable(limit)
            for flows in sides:
                self._require(dict.fromkeys(flows, 1) | {size: -1}, least=0, most=0)
            self._require({size: 1, kept: -max(filters.polarity_min, 1)}, least=0)
            self._require({size: 1, kept: -limit}, most=0)
            self._kept.append(kept)
            self._size.append(size)
        self._add_noun_and_aspect_rules(cells, filters)

    def largest(self) -> tuple[int, int]:
        """The most cells, and with those the most images on each side."""
        one_cell = self._photos // 2 + 1  # outweighs any number of images
        values = self._maximise(dict.fromkeys(self._kept, one_cell) | dict.fromkeys(self._size, 1))
        return round(values[self._kept].sum()), round(values[self._size].sum())

    def preferred(self, cells: int, images_per_side: int) -> dict[Options, list[int]]:
        """The most preferred release of this size: how many of each group take each option."""
        self._require(dict.fromkeys(self._kept, 1), least=cells)
        self._require(dict.fromkeys(self._size, 1), least=images_per_side)
        preferences = {
            flow: preference
            for options, flows in self._flows.items()
            for (_, preference), flow in zip(options, flows, strict=True)
        }
        values = self._maximise(preferences)
        if not np.allclose(values, values.round(), rtol=0, atol=1e-4):  # not a corner
            for size in self._size:
                self._require({size: 1}, least=round(values[size]), most=round(values[size]))
            self._whole = [True] * len(self._whole)
            values = self._maximise(preferences)
        counts = values.round().astype(int).tolist()
        return {options: [counts[f] for f in flows] for options, flows in self._flows.items()}

    def _add_noun_and_aspect_rules(self, cells: Sequence[Cell], filters: Filters) -> None:
        by_noun, by_aspect = defaultdict(list), defaultdict(list)
        for cell, (noun, aspect) in enumerate(cells):
            by_noun[noun].append(cell)
            by_aspect[aspect].append(cell)
        for members in by_noun.values():
            tests = [
                self._reaches({self._size[c]: 2 for c in members}, filters.noun_min_images),
                self._reaches({self._kept[c]: 1 for c in members}, filters.noun_min_aspects),
            ]
            for one_of in [tests] if filters.noun_rule == "both" else [[test] for test in tests]:
                self._keep_only_if(members, one_of)
        for members in by_aspect.values():
            test = self._reaches({self._size[c]: 1 for c in members}, filters.aspect_min)
            self._keep_only_if(members, [test])

    def _reaches(self, terms: Terms, threshold: int) -> int:
        """A variable that can be 1 only if the sum reaches the threshold."""
        reached = self._variable(1)
        # No sum exceeds the photos, and a needlessly large coefficient costs the solver precision.
        self._require({**terms, reached: -min(threshold, self._photos + 1)}, least=0)
        return reached

    def _keep_only_if(self, cells: Sequence[int], one_of: Sequence[int]) -> None:
        for cell in cells:
            self._require(dict.fromkeys(one_of, 1) | {self._kept[cell]: -1}, least=0)

    def _variable(self, upper: float, *, whole: bool = True) -> int:
        self._upper.append(upper)
        self._whole.append(whole)
        return len(self._upper) - 1

    def _require(self, terms: Terms, *, least: float = -np.inf, most: float = np.inf) -> None:
        self._rows.append((terms, least, most))

    def _maximise(self, objective: Terms) -> NDArray[np.float64]:
        costs = np.zeros(len(self._upper))
        costs[list(objective)] = [-weight for weight in objective.values()]
        terms, least, most = zip(*self._rows, strict=True)
        matrix = csr_array(
            (
                np.array([weight for row in terms for weight in row.values()], float),
                np.array([variable for row in terms for variable in row], np.int32),
                np.cumsum([0, *map(len, terms)], dtype=np.int32),
            ),
            shape=(len(terms), len(costs)),
        )
        # No time limit: the answer must not depend on the machine.
        result = milp(
            costs,
            integrality=np.array(self._whole, int),
            bounds=Bounds(0, self._upper),
            constraints=LinearConstraint(matrix, least, most),
            options={"mip_rel_gap": 0},
        )
        if not result.success:
            raise AspectsDbError(f"The solver found no selection: {result.message}")
        return np.asarray(result.x)
