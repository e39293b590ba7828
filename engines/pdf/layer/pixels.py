"""Small renderings, for the questions that a page's objects leave open."""

import ctypes
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pypdfium2
from pypdfium2 import raw

from engines.pdf.layer.calls import ask
from engines.pdf.layer.geometry import area
from spillgate.result import Array

_SCALE = 2.0  # pixels for each point
_MAX_PIXELS = 3e6


@dataclass(frozen=True)
class View:
    """A box of a page."""

    page: pypdfium2.PdfPage
    box: Array

    @property
    def scale(self) -> float:
        longest = max(1.0, *self.page.get_size())
        return min(_SCALE, math.sqrt(_MAX_PIXELS / max(1.0, float(area(self.box)))), 3e4 / longest)

    def render(self, annotations: bool = True) -> Array:
        left, top, right, bottom = (self.box * self.scale).astype(int).tolist()
        size = max(1, right - left + 1), max(1, bottom - top + 1)
        width, height = (round(side * self.scale) for side in self.page.get_size())
        pixels = np.full((size[1], size[0], 4), 255, np.uint8)
        memory = ctypes.c_void_p(pixels.ctypes.data)
        bitmap = raw.FPDFBitmap_CreateEx(*size, raw.FPDFBitmap_BGRx, memory, 4 * size[0])
        flags = raw.FPDF_ANNOT if annotations else 0
        raw.FPDF_RenderPageBitmap(bitmap, self.page, -left, -top, width, height, 0, flags)
        raw.FPDFBitmap_Destroy(bitmap)
        return pixels

    def to_pixels(self, boxes: Array) -> Array:
        return np.asarray(boxes * self.scale - self._corner())

    def to_page(self, boxes: Array) -> Array:
        return np.asarray((boxes + self._corner()) / self.scale)

    def _corner(self) -> Array:
        return np.tile((self.box[:2] * self.scale).astype(int), 2)


@contextmanager
def without(handles: Array) -> Iterator[None]:
    """Leaves objects out of renderings. The file itself is not changed."""
    ask("FPDFPageObj_SetIsActive", handles.tolist(), 0)
    try:
        yield
    finally:
        ask("FPDFPageObj_SetIsActive", handles.tolist(), 1)
