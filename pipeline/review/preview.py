"""The release that a build would aim at, worked out with no download."""

import numpy as np

from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.rules.balance import balance
from aspects_db.pipeline.rules.filters import apply_filters
from aspects_db.pipeline.rules.pool import Cell


def preview_release(board: Board, *, with_pending: bool) -> dict[Cell, int]:
    """The images in each cell. Dead links and duplicates that are not yet known will lower them."""
    pool, filters = board.snapshot.pool, board.snapshot.spec.filters
    left_out = [] if with_pending else [board.numbers[words] for words in board.queue]
    links = apply_filters(pool, board.stakes.links, filters, left_out).links
    options = links.drop_duplicates(["photo", "side"]).assign(preference=0)
    sizes = np.bincount(balance(options, pool.cells, filters)["side"] // 2).tolist()
    return {cell: size for cell, size in zip(pool.cells, sizes, strict=False) if size}
