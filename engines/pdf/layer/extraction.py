"""One page's text layer."""

import ctypes
import math
from contextlib import closing

import pypdfium2
from pypdfium2 import raw

from engines.ocr.quads import Frame, corners
from engines.pdf.layer.content import Layer, Rect, Run, Word


def extract(document: pypdfium2.PdfDocument, index: int, scale: float) -> Layer:
    with closing(document[index]) as page, closing(page.get_textpage()) as text:
        width, height = page.get_size()
        layer = Layer(Frame(math.ceil(width * scale), math.ceil(height * scale)))
        x0, _, _, y1 = page.get_bbox()

        def pixels(left: float, bottom: float, right: float, top: float) -> Rect:
            return (
                (left - x0) * scale,
                (y1 - top) * scale,
                (right - x0) * scale,
                (y1 - bottom) * scale,
            )

        rows: list[list[Word]] = []
        x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
        name, spaced = ctypes.create_string_buffer(128), True
        for n in range(text.count_chars()):
            code = raw.FPDFText_GetUnicode(text, n)
            char = "-" if code == 2 else chr(code)
            if char.isspace() or not char.isprintable():
                spaced = True
                continue
            box = pixels(*text.get_charbox(n, loose=True))
            raw.FPDFText_GetCharOrigin(text, n, x, y)
            raw.FPDFText_GetMatrix(text, n, matrix)
            raw.FPDFText_GetFontInfo(text, n, name, 128, None)
            size = raw.FPDFText_GetFontSize(text, n) * math.hypot(matrix.c, matrix.d) * scale
            base, font = (y1 - y.value) * scale, name.value.lower()
            box = box[0], base - 0.8 * size, box[2], base + 0.2 * size
            last = rows[-1][-1] if rows else None
            if (
                not last
                or abs(base - last.baseline) > size / 2
                or abs(box[0] - last.box[2]) > 0.9 * size
            ):
                rows.append([])
            elif not spaced:
                last.text += char
                last.box = (*last.box[:2], box[2], last.box[3])
                continue
            word = Word(char, box, size, base)
            word.bold = any(part in font for part in (b"bold", b"cmbx", b"medi"))
            word.italic = b"ital" in font or b"obli" in font
            word.mono = any(part in font for part in (b"mono", b"cour", b"cmtt"))
            rows[-1].append(word)
            spaced = False
        for words in rows:
            left, top, right, bottom = zip(*(word.box for word in words), strict=True)
            layer.runs.append(Run(words, corners(min(left), min(top), max(right), max(bottom))))
        for item in page.get_objects(max_depth=1):
            box = pixels(*item.get_bounds())
            if item.type == raw.FPDF_PAGEOBJ_TEXT:
                continue
            if min(box[2] - box[0], box[3] - box[1]) < 3 * scale:
                layer.rules.append(box)
            else:
                (layer.fills if item.type == raw.FPDF_PAGEOBJ_PATH else layer.pictures).append(box)
        return layer
