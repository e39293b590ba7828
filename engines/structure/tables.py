"""Ask SLANet_plus for a table's grid, and place in it the text that was already read."""

from collections.abc import Sequence

import cv2
import numpy as np

from engines.model import Job
from engines.ocr import order
from engines.ocr.order import boxes
from engines.ocr.quads import TextLine, bounds, crop
from engines.ocr.recognizer import Recognizer
from engines.paddlekit.network import Network
from engines.structure import grid
from engines.structure.areas import Area
from engines.structure.grid import Cell
from engines.structure.placement import place
from spillgate.result import Array

MOST_TAGS = 500  # the network stops there


def rows_of(area: Area) -> list[list[TextLine]]:
    found = boxes.rows(order.boxes_of(area.lines, vertical=False))
    return [[area.lines[box.line] for box in row] for row in found]


class TableReader:
    def __init__(self, network: Network, recognizer: Recognizer | None = None) -> None:
        """`recognizer` is not needed: the marks that the detector missed are read beforehand."""
        self._network = network

    def read(self, job: Job, image: Array, area: Area) -> str | None:
        """The HTML of the model's own grid for an area that has its lines, with no geometry."""
        job.check()
        answer = self.cells(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), area.box, rows_of(area))
        return grid.to_html(answer[0]) if answer else None

    def cells(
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
