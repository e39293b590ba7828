"""What a page draws, in order, with the content of its form XObjects in their places."""

from dataclasses import dataclass

import numpy as np
import pypdfium2
from pypdfium2 import raw

from engines.pdf.layer.calls import address, ask, bare, read
from engines.pdf.layer.geometry import chain, move_boxes, overlap, rotation
from spillgate.result import Array

TEXT, PATH, IMAGE = raw.FPDF_PAGEOBJ_TEXT, raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE
SHADING, FORM = raw.FPDF_PAGEOBJ_SHADING, raw.FPDF_PAGEOBJ_FORM
_MAX_CLIPPED = 20_000  # objects whose clip is looked at, text first
_MAX_CLIP_POINTS = 64  # a longer clip is taken to hide nothing
_ANYWHERE = (-1e9, -1e9, 1e9, 1e9)


@dataclass
class Objects:
    """A row for each object, in the order of drawing. A form comes before its content."""

    page: Array  # its box
    to_page: Array  # the matrix from the PDF's own space
    handles: Array
    kinds: Array
    parents: Array  # the row of the form that it is in, or -1
    outer: Array  # the matrix of the space that it is drawn in
    clips: Array  # the box outside which nothing of it shows
    boxes: Array  # within its clip

    def rows(self, *kinds: int) -> Array:
        """Those of these kinds that are not clipped away."""
        shown = (self.boxes[:, :2] <= self.boxes[:, 2:]).all(axis=1)
        return np.flatnonzero(np.isin(self.kinds, kinds) & shown)

    def matrices(self, rows: Array) -> Array:
        own = read("FPDFPageObj_GetMatrix", self.handles[rows].tolist(), fields=6)
        return chain(own, self.outer[rows])

    def colours(self, rows: Array, stroke: bool = False) -> Array:
        """Red, green, blue and alpha. pdfium has no answer for some patterns: they are grey."""
        name = "FPDFPageObj_GetStrokeColor" if stroke else "FPDFPageObj_GetFillColor"
        handles = self.handles[rows].tolist()
        colours = read(name, handles, kind=np.uint32)
        scratch = np.zeros(1, np.uint32)
        for n in np.flatnonzero(~colours.any(axis=1)):
            if not bare(name)(handles[n], *[scratch.ctypes.data] * 4):
                colours[n] = 128, 128, 128, 255
        return colours


def read_objects(page: pypdfium2.PdfPage) -> Objects:
    box = np.array([0, 0, *page.get_size()])
    to_page = chain(np.array([1, 0, 0, -1, 0, 0]), rotation(page.get_rotation()))
    to_page[4:] = -move_boxes(np.array(page.get_bbox()), to_page)[:2]
    found: list[tuple[int, int, int, int]] = []
    count = raw.FPDFPage_CountObjects(page)
    _walk(ask("FPDFPage_GetObject", address(page), range(count)).tolist(), -1, 0, found)
    handles, kinds, parents, depths = np.array(found, np.int64).reshape(-1, 4).T
    outer, clips = np.tile(to_page, (len(found), 1)), np.tile(box, (len(found), 1))
    bounds = read("FPDFPageObj_GetBounds", handles.tolist())
    objects = Objects(box, to_page, handles, kinds, parents, outer, clips, bounds)
    own = _own_clips(handles, kinds)
    for depth in range(depths.max(initial=-1) + 1):
        rows = np.flatnonzero(depths == depth)
        if depth:
            forms, which = np.unique(parents[rows], return_inverse=True)
            outer[rows], clips[rows] = objects.matrices(forms)[which], clips[forms][which]
        rows = rows[(own[rows] != _ANYWHERE).any(axis=1)]
        empty = (own[rows, :2] > own[rows, 2:]).any(axis=1)
        clips[rows] = overlap(clips[rows], move_boxes(own[rows], outer[rows]))
        clips[rows[empty]] = 0, 0, -1, -1
    objects.boxes = overlap(move_boxes(bounds, outer), clips)
    return objects


def _walk(
    handles: list[int], parent: int, depth: int, found: list[tuple[int, int, int, int]]
) -> None:
    for handle, kind in zip(handles, ask("FPDFPageObj_GetType", handles).tolist(), strict=True):
        found.append((handle, kind, parent, depth))
        if kind == FORM:  # pdfium bounds their depth
            content = range(bare("FPDFFormObj_CountObjects")(handle))
            inner = ask("FPDFFormObj_GetObject", handle, content).tolist()
            _walk(inner, len(found) - 1, depth + 1, found)


def _own_clips(handles: Array, kinds: Array) -> Array:
    """In the space that each is drawn in. pdfium has dropped most clips that hide nothing."""
    boxes = np.tile(_ANYWHERE, (len(handles), 1))
    rows = np.argsort(kinds == PATH, kind="stable")[:_MAX_CLIPPED]
    clips = ask("FPDFPageObj_GetClipPath", handles[rows].tolist())
    counts = ask("FPDFClipPath_CountPaths", clips.tolist())
    segment = bare("FPDFClipPath_GetPathSegment")
    known: dict[tuple[int, int], Array] = {}
    for row, clip, count in np.c_[rows, clips, counts][counts > 0].tolist():
        key = segment(clip, count - 1, 0), count  # objects under one clip share its points
        if key not in known:
            known[key] = _clip_box(clip, count)
        boxes[row] = known[key]
    return boxes


def _clip_box(clip: int, paths: int) -> Array:
    left, low, right, high = _ANYWHERE
    point = np.zeros(2, np.float32)
    at = point.ctypes.data
    for path in range(max(0, paths - 8), paths):
        count = bare("FPDFClipPath_CountPathSegments")(clip, path)
        if 0 < count <= _MAX_CLIP_POINTS:
            points = []
            for n in range(count):
                segment = bare("FPDFClipPath_GetPathSegment")(clip, path, n)
                bare("FPDFPathSegment_GetPoint")(segment, at, at + 4)
                points.append(point.tolist())
            xs, ys = zip(*points, strict=True)
            left, right = max(left, min(xs)), min(right, max(xs))
            low, high = max(low, min(ys)), min(high, max(ys))
    return np.array([left, low, right, high])
