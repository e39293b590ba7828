"""What lies over a page: form values, typed notes, links, and stamps."""

import ctypes
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import numpy as np
import pypdfium2
from pypdfium2 import raw

from engines.pdf.layer.calls import string
from engines.pdf.layer.characters import CJK, RIGHT_TO_LEFT, spell
from engines.pdf.layer.geometry import area, extent, move_boxes, overlap, rotation
from engines.pdf.layer.objects import Objects
from engines.pdf.layer.pieces import Piece
from spillgate.result import Array

_MAX_ANNOTATIONS = 3000
_MAX_VALUE = 20_000  # characters
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_STAMPS = (raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WATERMARK)
_COVERS = (
    *_STAMPS, raw.FPDF_ANNOT_SQUARE, raw.FPDF_ANNOT_CIRCLE, raw.FPDF_ANNOT_POLYGON,
    raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_HIGHLIGHT, raw.FPDF_ANNOT_REDACT, raw.FPDF_ANNOT_FREETEXT,
)  # fmt: skip
_TYPED = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_WIDGET)
_TICKS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_PASSWORD_FLAG, _MULTILINE_FLAG = 1 << 13, 1 << 12
_SMALLEST = 2.0  # points; forms keep their own data in fields too small to show it
_MARGIN = 2.0  # points between a field's border and its text


@dataclass
class Value:
    text: str
    box: Array
    size: float  # 0 if it is to fit its box
    wraps: bool


@dataclass
class Annotations:
    values: list[Value] = field(default_factory=list)
    links: list[tuple[str, Array]] = field(default_factory=list)
    stamps: list[Array] = field(default_factory=list)  # may show text
    covers: list[Array] = field(default_factory=list)  # may hide the page


def read_annotations(
    document: pypdfium2.PdfDocument, page: pypdfium2.PdfPage, objects: Objects
) -> Annotations:
    found = Annotations()
    for n in range(min(raw.FPDFPage_GetAnnotCount(page), _MAX_ANNOTATIONS)):
        if annotation := raw.FPDFPage_GetAnnot(page, n):
            try:
                _read(document, annotation, objects, found)
            finally:
                raw.FPDFPage_CloseAnnot(annotation)
    return found


def _read(
    document: pypdfium2.PdfDocument, annotation: Any, objects: Objects, found: Annotations
) -> None:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    target = _target(document, annotation) if kind == raw.FPDF_ANNOT_LINK else None
    if not (target or kind in _COVERS or kind == raw.FPDF_ANNOT_WIDGET):
        return
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rect)
    edges = np.nan_to_num([rect.left, rect.bottom, rect.right, rect.top])
    box = overlap(move_boxes(edges, objects.to_page), objects.page)
    if raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN or not area(box) > 0:
        return
    if not target and (extent(box).min() < _SMALLEST or _is_clear(annotation)):
        return
    if target:
        found.links += [(target, part) for part in _parts(annotation, objects) or [box]]
    if kind in _COVERS:
        found.covers.append(box)
    # pdfium does not say whether optional content is switched on, so its pixels must.
    optional = kind in _TYPED and raw.FPDFAnnot_HasKey(annotation, b"OC")
    if kind in _STAMPS or optional:
        found.stamps.append(box)
    elif kind == raw.FPDF_ANNOT_FREETEXT:
        if text := string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents").strip():
            found.values.append(Value(text, box, _size(annotation), wraps=True))
        else:
            found.stamps.append(box)
    elif kind == raw.FPDF_ANNOT_WIDGET:
        _read_field(document.formenv, annotation, box, found)


def _read_field(form: Any, widget: Any, box: Array, found: Annotations) -> None:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    if kind in _TICKS:
        state = string(raw.FPDFAnnot_GetStringValue, widget, b"AS")
        ticked = state != "Off" if state else raw.FPDFAnnot_IsChecked(form, widget)
        found.values.append(Value("☒" if ticked else "☐", box, 0, wraps=False))
    elif kind == raw.FPDF_FORMFIELD_TEXTFIELD or kind in _CHOICES:
        flags = raw.FPDFAnnot_GetFormFieldFlags(form, widget)
        text = string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
        if kind in _CHOICES:  # the value is what the form sends, and the label what it shows
            options = range(min(raw.FPDFAnnot_GetOptionCount(form, widget), 1000))
            chosen = [n for n in options if raw.FPDFAnnot_IsOptionSelected(form, widget, n)]
            labels = [string(raw.FPDFAnnot_GetOptionLabel, form, widget, n) for n in chosen]
            text = ", ".join(labels) or text
        if text.strip() and not flags & _PASSWORD_FLAG:
            found.values.append(Value(text, box, _size(widget), bool(flags & _MULTILINE_FLAG)))
    elif kind != raw.FPDF_FORMFIELD_PUSHBUTTON and raw.FPDFAnnot_HasKey(widget, b"V"):
        found.stamps.append(box)  # a signature, or a field that is in no form


def _is_clear(annotation: Any) -> bool:
    opacity = ctypes.c_float(1)
    raw.FPDFAnnot_GetNumberValue(annotation, b"CA", opacity)
    return opacity.value == 0 and not raw.FPDFAnnot_HasKey(annotation, b"AP")


def _size(annotation: Any) -> float:
    appearance = string(raw.FPDFAnnot_GetStringValue, annotation, b"DA")[:200]
    found = re.search(r"(\d+(?:\.\d*)?)\s+Tf", appearance)
    return float(found[1]) if found else 0


def _target(document: pypdfium2.PdfDocument, annotation: Any) -> str | None:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    if not action or raw.FPDFAction_GetType(action) != raw.PDFACTION_URI:
        return None
    target = string(raw.FPDFAction_GetURIPath, document, action, encoding="utf-8").strip()
    if not re.match(r"https?://.|mailto:.", target, re.IGNORECASE):
        return None
    return quote(target, safe="%/:?#[]@!$&'()*+,;=")


def _parts(link: Any, objects: Objects) -> list[Array]:
    """A link that runs over several lines has a quadrilateral on each."""
    boxes, quad = [], raw.FS_QUADPOINTSF()
    for n in range(min(raw.FPDFAnnot_CountAttachmentPoints(link), 16)):
        if raw.FPDFAnnot_GetAttachmentPoints(link, n, quad):
            points = np.nan_to_num(np.array((ctypes.c_float * 8).from_buffer(quad))).reshape(4, 2)
            boxes.append(move_boxes(np.r_[points.min(axis=0), points.max(axis=0)], objects.to_page))
    return boxes


def value_pieces(values: list[Value], printed: list[Piece], angle: float) -> list[Piece]:
    """pdfium does not say where a value's glyphs are, so they are laid out in its box."""
    places = [(p.start, p.end, p.baseline, p.size) for p in printed if p.angle == angle]
    start, end, baselines, sizes = np.reshape(places, (-1, 4)).T
    pieces = []
    for value in values:
        left, top, right, bottom = move_boxes(value.box, rotation(-angle)).tolist()
        text = "\n".join(
            spell(line, "", True) for line in value.text[:_MAX_VALUE].splitlines() if line
        )
        size = min(value.size or 11, bottom - top)
        width = max(1.0, right - left - 2 * _MARGIN)
        advance = 1.0 if CJK.search(text) or text in "☒☐" else 0.5
        lines = [" ".join(text.split())]
        baseline = (top + bottom) / 2 + 0.3 * size
        if value.wraps:
            columns = max(8, int(width / (0.9 * advance * size)))
            lines = [
                part
                for line in text.split("\n")
                for part in textwrap.wrap(
                    line, columns, break_long_words=advance == 1, break_on_hyphens=False
                )
            ]
            size = min(size, (bottom - top) / (1.15 * max(1, len(lines))))
            baseline = top + size
        elif (beside := np.flatnonzero(abs(baselines - baseline) < 0.5 * size)).size:
            label = beside[np.maximum(start - right, left - end)[beside].argmin()]
            baseline, size = float(baselines[label]), min(size, 1.1 * float(sizes[label]))
        for n, line in enumerate(filter(None, lines)):
            at, length = left + _MARGIN, min(width, advance * size * len(line))
            whole = Piece(
                line,
                at,
                at + length,
                baseline + 1.15 * n * size,
                size,
                size,
                angle,
                spaced=True,
                typed=True,
            )
            words = whole.words()
            if RIGHT_TO_LEFT.search(line):  # it is in logical order, and pieces are as shown
                for word in words:
                    word.start, word.end = left + right - word.end, left + right - word.start
            pieces += words
    return pieces
