import numpy as np
import pytest

from engines.pdf import PdfOptions
from engines.pdf.documents import open_document
from tests.pdfs import Sheet, pdf, place


@pytest.mark.parametrize(
    ("page", "drawn", "pixels", "options", "rows"),
    [
        (144, 144, 1000, {}, 1000),
        (144, 144, 3000, {}, 2400),
        (144, 144, 100, {}, 400),
        (144, 36, 1000, {}, 400),  # a logo
        (720, 720, 3000, {}, 2000),
        (144, 144, 1000, {"dpi": 200}, 400),
    ],
)
def test_a_scan_on_a_tiny_page_keeps_its_own_pixels(page, drawn, pixels, options, rows):
    images = {"Scan": np.zeros((pixels, pixels))}
    file = pdf(Sheet(place("Scan", 0, 0, drawn, drawn), (page, page), images=images))
    with open_document(np.frombuffer(file, np.uint8), PdfOptions(**options)) as document:
        assert len(document.render(1)) == pytest.approx(rows, abs=1)
