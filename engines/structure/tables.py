"""Ask SLANet_plus for a table's grid, and place in it the text that was already read."""

from collections.abc import Sequence

import numpy as np

from engines.ocr.quads import TextLine, bounds, crop
from engines.paddlekit.network import Network
from engines.structure import grid
from engines.structure.grid import Cell
from engines.structure.placement import place
from spillgate.result import Array

MOST_TAGS = 500  # the network stops there


class TableReader:
    def __init__(self, network: Network) -> None:
        self._network = network

    def read(
        self, grey: Array, box: Array, rows: Sequence[Sequence[TextLine]]
    ) -> tuple[list[Cell], dict[Cell, list[TextLine]]] | None:
        """The cells and the text of each, or None if the model gives no whole grid."""
        if sum(map(len, rows)) + 2 * len(rows) >= MOST_TAGS:
            return None
        picture, corner = crop(grey, box)
        (result,) = self._network.predict(np.dstack([picture] * 3))
        cells = grid.parse("".join(result["structure"]))
        if not cells or len(cells) != len(result["bbox"]) or len(result["structure"]) >= MOST_TAGS:
            return None
        return place(cells, bounds(np.reshape(result["bbox"], (len(cells), -1, 2)) + corner), rows)
