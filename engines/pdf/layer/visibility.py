"""Which glyphs a viewer shows.

Render modes, alpha and clips are plain from the objects. Where colour, a later object or optional
content may hide a glyph, the page is rendered with and without it: masks, blending and odd
shapes then need no rules of their own.
"""

import ctypes
from collections import defaultdict

import cv2
import numpy as np
import pypdfium2
from pypdfium2 import raw

from engines.pdf.layer.calls import ask, bare
from engines.pdf.layer.geometry import Grid, area, around, extent, grown, inside, overlap
from engines.pdf.layer.glyphs import Glyphs, TextPage
from engines.pdf.layer.objects import IMAGE, SHADING, TEXT, Objects
from engines.pdf.layer.paths import Paths
from engines.pdf.layer.pixels import View, without
from spillgate.result import Array

_UNSEEN = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_STROKED = (raw.FPDF_TEXTRENDERMODE_STROKE, raw.FPDF_TEXTRENDERMODE_STROKE_CLIP)
_FILLED = (raw.FPDF_TEXTRENDERMODE_FILL, raw.FPDF_TEXTRENDERMODE_FILL_CLIP)
_FAINT = 8  # levels of 255 that the eye does not tell apart
_ALIKE = 24  # colours this close are worth a look
_SMALLEST = 0.5  # points; smaller type is a speck at any usual resolution
_TWIN_REACH = 6  # text objects, among which pdfium looks for a copy
_FAR = 1e6  # points
_PATCH = 0.25  # of a page; a smaller image under text may be there to black it out
_MAX_GROUPS = 16  # of forms and optional content, that are tried one by one


class Visibility:
    def __init__(self, page: pypdfium2.PdfPage, objects: Objects, text: TextPage) -> None:
        self._page, self._objects, self._text = page, objects, text

    def shown(self, glyphs: Glyphs, paths: Paths, annotations: Array) -> Array:
        """`annotations` are the boxes of those that may cover the page."""
        rows, which = np.unique(glyphs.row, return_inverse=True)
        modes = ask("FPDFTextObj_GetTextRenderMode", self._objects.handles[rows].tolist())
        colours = self._objects.colours(rows)
        outlined = ~np.isin(modes, _FILLED + _UNSEEN)
        outlined &= np.isin(modes, _STROKED) | (colours[:, 3] < _FAINT)
        colours[outlined] = self._objects.colours(rows[outlined], stroke=True)
        shown = (~np.isin(modes, _UNSEEN) & (colours[:, 3] >= _FAINT))[which]
        centres = glyphs.centres()
        shown &= inside(centres, self._objects.clips[glyphs.row])
        shown &= np.minimum(glyphs.size, glyphs.em) >= _SMALLEST
        doubted, likely = self._doubts(glyphs, centres, colours[which], paths, annotations)
        blended = ask("FPDFPageObj_HasTransparency", self._objects.handles[rows].tolist()) == 1
        doubted |= (blended & (colours[:, 3] == 255))[which]
        inked = glyphs.text != " "
        for n, group in enumerate(self._groups(rows)):
            if n == _MAX_GROUPS:
                break
            members = np.flatnonzero(shown & inked & np.isin(glyphs.row, group))
            if len(members) and not self._any_shows(glyphs[members]):
                shown[members] = self._shows(glyphs[members], np.ones(len(members), bool))
        if len(members := np.flatnonzero(shown & doubted & inked)):
            shown[members] = self._shows(glyphs[members], ~likely[members])
        return np.asarray(shown)

    def _doubts(
        self, glyphs: Glyphs, centres: Array, colours: Array, paths: Paths, annotations: Array
    ) -> tuple[Array, Array]:
        """The glyphs that may be hidden, and those that most likely are."""
        objects = self._objects
        count = len(objects.handles)
        # The last two rows stand for annotations and for the paper.
        grounds, flat = np.full((count + 2, 3), 255.0), np.zeros(count + 2, bool)
        solid = paths.solid()
        grounds[paths.rows[solid]] = paths.colours[solid, :3]
        flat[paths.rows[solid & (paths.colours[:, 3] == 255) & (paths.lengths <= 5)]] = True
        flat[-1] = True
        rows = np.sort(np.r_[paths.rows[solid], objects.rows(IMAGE, SHADING)])
        rows = rows[extent(objects.boxes[rows]).min(axis=1) >= 3]
        grid = Grid(objects.page)
        grid.paint(objects.boxes[rows], rows)
        grid.paint(annotations, np.full(len(annotations), count))
        top = grid.at(centres)
        doubted = (top > glyphs.row) | (abs(colours[:, :3] - grounds[top]).max(axis=1) < _ALIKE)
        likely = doubted & flat[top]
        # Only a rectangle fills its box: the paper shows inside a frame, or beside a triangle.
        partial, small = np.zeros((2, count + 2), bool)
        partial[paths.rows[solid & (paths.lengths != 5)]] = True
        doubted |= partial[top] & (colours[:, :3].min(axis=1) > 255 - _ALIKE)
        images = objects.rows(IMAGE)
        small[images] = area(objects.boxes[images]) < _PATCH * area(objects.page)
        return doubted | small[top], likely

    def _groups(self, rows: Array) -> list[list[int]]:
        """Text that is shown or hidden as one: each optional content group's, then each form's.

        pdfium does not say which are switched off, nor whether a form is optional.
        """
        optional, forms = defaultdict(list), defaultdict(list)
        handles = self._objects.handles[rows].tolist()
        counts = ask("FPDFPageObj_CountMarks", handles).tolist()
        parents = self._objects.parents[rows].tolist()
        known: dict[int, bool] = {}
        for row, handle, count, parent in zip(rows.tolist(), handles, counts, parents, strict=True):
            if parent >= 0:
                forms[parent].append(row)
            for n in range(count):
                mark = bare("FPDFPageObj_GetMark")(handle, n)
                if mark not in known:
                    known[mark] = _is_optional(mark)
                if known[mark]:
                    optional[_name_of(mark)].append(row)
        return [*optional.values(), *sorted(forms.values(), key=len, reverse=True)]

    def _any_shows(self, glyphs: Glyphs) -> bool:
        """Whether one of a few does. A rendering of one glyph costs next to nothing."""
        tried = np.unique(np.linspace(0, len(glyphs) - 1, 3).astype(int))
        return any(self._shows(glyphs[tried[[n]]], np.ones(1, bool))[0] for n in range(len(tried)))

    def _shows(self, glyphs: Glyphs, otherwise: Array) -> Array:
        """`otherwise` is the answer for a glyph that this machine has no font to draw."""
        ink = self._text.ink(glyphs)
        drawable = extent(ink).min(axis=1) > 0
        view = View(self._page, overlap(grown(around(ink), 1), self._objects.page))
        before = view.render()
        with without(self._objects.handles[np.unique(glyphs.row)]):
            change = cv2.absdiff(before, view.render())
        changed = cv2.inRange(change, np.zeros(4), np.array([_FAINT] * 3 + [255.0])) == 0
        sums = cv2.integral(changed.view(np.uint8))
        # A glyph's tips may stick out from under what covers it.
        inner = view.to_pixels(ink + np.tile(extent(ink), 2) * (0.15, 0.25, -0.15, -0.25))
        limit = changed.shape[::-1]
        left, top = np.clip(np.floor(inner[:, :2]), 0, limit).astype(int).T
        right, bottom = np.clip(np.ceil(inner[:, 2:]), 0, limit).astype(int).T
        count = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return np.where(drawable, count > 0, otherwise)


def remove_hidden_twins(objects: Objects, glyphs: Glyphs, shown: Array) -> bool:
    """Move hidden text off the page if it is drawn again just after, as under a shadow.

    pdfium keeps only the first of two such, so if any was moved, the page must be read again.
    """
    rows = objects.rows(TEXT)
    hidden = np.isin(rows, glyphs.row[~shown])
    hidden &= ~np.isin(rows, glyphs.row[shown & (glyphs.text != " ")])
    dropped, boxes = ~np.isin(rows, glyphs.row), objects.boxes[rows]
    twins = np.zeros(len(rows), bool)
    for step in range(1, _TWIN_REACH + 1):
        twins[:-step] |= dropped[step:] & (area(overlap(boxes[:-step], boxes[step:])) > 0)
    for handle in (moved := objects.handles[rows[twins & hidden]].tolist()):
        bare("FPDFPageObj_Transform")(handle, 1, 0, 0, 1, _FAR, _FAR)
    objects.boxes[rows[twins & hidden]] = 0, 0, -1, -1
    return bool(moved)


def _is_optional(mark: int) -> bool:
    name, size = ctypes.create_string_buffer(8), ctypes.c_ulong()
    bare("FPDFPageObjMark_GetName")(mark, name, len(name), ctypes.byref(size))
    return name.raw.startswith("OC\0".encode("utf-16-le"))


def _name_of(mark: int) -> bytes:
    name, size = ctypes.create_string_buffer(256), ctypes.c_ulong()
    bare("FPDFPageObjMark_GetParamStringValue")(mark, b"Name", name, len(name), ctypes.byref(size))
    return name.raw
