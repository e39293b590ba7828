"""A page's glyphs, as columns: what each says, where it stands, and in which type."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pypdfium2
from pypdfium2 import raw

from engines.pdf.layer import characters
from engines.pdf.layer.calls import address, ask, bare, read
from engines.pdf.layer.fonts import Font, glyph_width, read_font
from engines.pdf.layer.geometry import extent, move, move_boxes
from engines.pdf.layer.objects import TEXT, Objects
from spillgate.result import Array

ASCENT, DESCENT = 0.8, 0.2  # of a line, in ems
_LINE_END_HYPHEN = 2  # pdfium's code for it
_SLANT = 0.12  # a matrix that leans this much makes italics


@dataclass
class Glyphs:
    """A row for each glyph, nearly in the order of drawing. A ligature is one glyph."""

    text: Array
    code: Array  # as pdfium gave it
    mapped: Array  # whether its font says what it means
    index: Array  # among pdfium's characters
    row: Array  # of its object
    font: Array  # among the page's fonts
    origin: Array  # where it starts, on the baseline
    angle: Array  # in degrees clockwise
    advance: Array
    size: Array
    em: Array  # along the line, which differs from `size` in squeezed type
    bold: Array
    italic: Array
    spaced: Array  # a space was drawn after it
    mono: Array  # it stands in a column of fixed width

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def whose_text(self, test: Callable[[str], object]) -> Array:
        texts = self.text.tolist()
        answers = {text: bool(test(text)) for text in set(texts)}
        return np.fromiter(map(answers.__getitem__, texts), bool, len(texts))

    def forward(self) -> Array:
        radians = np.radians(self.angle)
        return np.stack([np.cos(radians), np.sin(radians)], axis=1)

    def centres(self) -> Array:
        forward = self.forward()
        up = forward[:, ::-1] * (1, -1) * self.size[:, None]
        return np.asarray(self.origin + forward * self.advance[:, None] / 2 + up * (0.5 - DESCENT))

    def boxes(self) -> Array:
        own = np.c_[np.zeros(len(self)), -ASCENT * self.size, self.advance, DESCENT * self.size]
        cos, sin = self.forward().T
        return move_boxes(own, np.c_[cos, sin, -sin, cos, self.origin])

    def steps(self) -> tuple[Array, Array]:
        """How far along its line and below it the next glyph starts, for all but the last."""
        (x, y), (cos, sin) = np.diff(self.origin, axis=0).T, self.forward()[:-1].T
        return x * cos + y * sin, y * cos - x * sin


class TextPage:
    def __init__(self, page: pypdfium2.PdfPage, objects: Objects) -> None:
        _widen_blanks(objects)
        self._page = page.get_textpage()
        self._handle, self._objects = address(self._page), objects
        self.fonts: list[Font] = []

    def close(self) -> None:
        self._page.close()

    def ink(self, glyphs: Glyphs) -> Array:
        """The boxes of their outlines, which are flat where this machine has no such font."""
        boxes = read("FPDFText_GetCharBox", self._handle, glyphs.index.tolist(), kind=np.float64)
        return move_boxes(boxes[:, [0, 2, 1, 3]], self._objects.to_page)

    def glyphs(self) -> Glyphs:
        """With the spaces that were drawn, but none of those that pdfium guessed."""
        handle, objects = self._handle, self._objects
        everything = range(max(0, self._page.count_chars()))
        codes = ask("FPDFText_GetUnicode", handle, everything)
        owners = ask("FPDFText_GetTextObject", handle, everything)
        drawn = np.isin(owners, objects.handles)
        blanks = np.flatnonzero(np.isin(codes, (10, 13, 32)))
        drawn[blanks[ask("FPDFText_IsGenerated", handle, blanks.tolist()) == 1]] = False
        index = np.flatnonzero(drawn)
        origins = read("FPDFText_GetCharOrigin", handle, index.tolist(), kind=np.float64)
        boxes = read("FPDFText_GetLooseCharBox", handle, index.tolist(), fields=4)
        origins, boxes = move(origins, objects.to_page), move_boxes(boxes, objects.to_page)
        starts = _starts(owners[index], origins, boxes)
        texts = self._texts(codes, index, starts)
        low, high = np.minimum.reduceat(boxes, starts), np.maximum.reduceat(boxes, starts)
        index = index[starts]
        order = np.argsort(objects.handles)
        rows = order[np.searchsorted(objects.handles, owners[index], sorter=order)]
        glyphs = self._in_type(texts, codes[index], index, rows, origins[starts])
        self._measure(glyphs, np.c_[low[:, :2], high[:, 2:]])
        return glyphs

    def _texts(self, codes: Array, index: Array, starts: Array) -> list[str]:
        for at in np.flatnonzero(codes == _LINE_END_HYPHEN).tolist():
            if bare("FPDFText_IsHyphen")(self._handle, at) == 1:
                codes[at] = ord("-")
        letters = list(map(chr, np.where(codes <= 0x10FFFF, codes, 0)[index].tolist()))
        texts = [letters[start] for start in starts.tolist()]
        ends = np.r_[starts[1:], len(index)]
        for n in np.flatnonzero(ends - starts > 1).tolist():
            texts[n] = "".join(letters[starts[n] : ends[n]])
            if characters.RIGHT_TO_LEFT.search(texts[n]):
                texts[n] = characters.in_logical_order(texts[n])
        return texts

    def _in_type(
        self, texts: list[str], codes: Array, index: Array, rows: Array, origins: Array
    ) -> Glyphs:
        used, which = np.unique(rows, return_inverse=True)
        handles = self._objects.handles[used].tolist()
        fonts, font = np.unique(ask("FPDFTextObj_GetFont", handles), return_inverse=True)
        self.fonts = [read_font(handle) for handle in fonts.tolist()]
        a, b, c, d = self._objects.matrices(used).T[:4] * read("FPDFTextObj_GetFontSize", handles).T
        em = np.hypot(a, b).clip(1e-6)
        size = (abs(a * d - b * c) / em).clip(1e-6)
        stroked = (
            ask("FPDFTextObj_GetTextRenderMode", handles) == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
        )
        bold = np.array([f.bold for f in self.fonts], bool)[font] | stroked
        italic = np.array([f.italic for f in self.fonts], bool)[font]
        italic |= abs(a * c + b * d) > _SLANT * em * size
        angle = np.degrees(np.arctan2(b, a)).round(1) % 360
        mapped = ask("FPDFText_HasUnicodeMapError", self._handle, index.tolist()) != 1
        names = [self.fonts[n].name for n in font[which].tolist()]
        spelled = np.array(list(map(characters.spell, texts, names, mapped.tolist())), object)
        return Glyphs(
            spelled, codes, mapped, index, rows, font[which], origins, angle[which],
            np.zeros(len(rows)), size[which], em[which], bold[which], italic[which],
            np.zeros(len(rows), bool), np.zeros(len(rows), bool),
        )  # fmt: skip

    def _measure(self, glyphs: Glyphs, boxes: Array) -> None:
        forward = glyphs.forward()
        far = np.where(forward > 0, boxes[:, 2:], boxes[:, :2])
        glyphs.advance = ((far - glyphs.origin) * forward).sum(axis=1).clip(0)
        letters = glyphs.whose_text(str.isalnum) | ~glyphs.mapped
        for n, font in enumerate(self.fonts):
            own = np.flatnonzero(glyphs.font == n) if not font.name else np.zeros(0, int)
            if len(sample := own[letters[own]]):
                # A Type 3 font's em is whatever its maker chose.
                usual = np.median(glyphs.advance[sample] / glyphs.em[sample])
                if usual > 0 and not 0.2 < usual < 1.5:
                    glyphs.size[own] *= 2 * usual
                    glyphs.em[own] *= 2 * usual
        # pdfium's box takes in ink that overhangs, which would close the gap to the next word.
        askew = glyphs.angle % 90 != 0
        upright = np.array([font.math or not font.name for font in self.fonts], bool)[glyphs.font]
        loose = askew | ((glyphs.italic | (glyphs.code == ord("f"))) & ~upright)
        rows = np.flatnonzero(loose & glyphs.mapped & (extent(boxes).min(axis=1) > 0))
        keys = list(zip(glyphs.font[rows].tolist(), glyphs.text[rows].tolist(), strict=True))
        known = {key: self._width(*key) for key in set(keys)}
        widths = np.array([known[key] for key in keys]) * glyphs.em[rows]
        slack = np.where(askew[rows], 1.5, 0.3) * glyphs.em[rows]
        fits = (
            (widths > 0) & (widths < glyphs.advance[rows]) & (widths > glyphs.advance[rows] - slack)
        )
        # The box around a slanted glyph reaches past its end.
        glyphs.advance = (glyphs.advance - abs(forward.prod(axis=1)) * glyphs.size * 1.5).clip(0)
        glyphs.advance[rows[fits]] = widths[fits]

    def _width(self, font: int, text: str) -> float:
        if characters.CJK.match(text):
            return 1
        if characters.RIGHT_TO_LEFT.match(text):  # a letter has several forms
            return 0
        if len(text) > 1 and text != "ff":  # a ligature is not as wide as its letters
            return 0
        return sum(glyph_width(self.fonts[font], c) for c in text)


def _widen_blanks(objects: Objects) -> None:
    """pdfium skips a text object with no ink: a lone space, or a glyph whose font is missing here.

    Its bounds take in the stroke if they are measured while it is stroked.
    """
    handles = objects.handles[objects.kinds == TEXT]
    blank = handles[extent(read("FPDFPageObj_GetBounds", handles.tolist()))[:, 0] < 0.01].tolist()
    modes = ask("FPDFTextObj_GetTextRenderMode", blank).tolist()
    ask("FPDFTextObj_SetTextRenderMode", blank, raw.FPDF_TEXTRENDERMODE_STROKE)
    for handle in blank:
        bare("FPDFPageObj_Transform")(handle, 1, 0, 0, 1, 0, 0)
    ask("FPDFTextObj_SetTextRenderMode", blank, modes)


def _starts(owners: Array, origins: Array, boxes: Array) -> Array:
    """Where each glyph's characters start.

    Those of a ligature or a surrogate pair share a box. Those of an `ActualText` divide one.
    """
    before, after = boxes[:-1], boxes[1:]
    shared = abs(before - after) < 1e-3
    abut = (abs(before[:, 2:] - after[:, :2]) < 0.01) | (abs(before[:, :2] - after[:, 2:]) < 0.01)
    alike = (abs(extent(before) - extent(after)) < 0.01).all(axis=1)
    same = (owners[1:] == owners[:-1]) & (origins[1:] == origins[:-1]).all(axis=1)
    goes_on = same & (shared.all(axis=1) | (alike & abut.any(axis=1)))
    return np.flatnonzero(np.r_[True, ~goes_on][: len(owners)])
