"""The model `pdf`: one page of a PDF or of a multi-page TIFF, as an image.

pdfium is not thread-safe, and it parses what strangers upload. Here it has a process to itself.
"""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from engines.model import Fields, Input, Job, Model, Result, Unavailable
from spillgate.errors import Code, SpillgateError
from spillgate.result import Array
from spillgate.signature import PICTURE, Signature

# A page of half an inch, whose left half is black.
_HALF_BLACK = b"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 36 36] /Contents 4 0 R>> endobj
4 0 obj <</Length 14>> stream
0 0 18 36 re f
endstream endobj
trailer <</Root 1 0 R>>"""


class PdfOptions(Fields):
    dpi: float = Field(200, ge=36, le=1200)
    max_megapixels: PositiveFloat = 120


class PdfParams(Fields):
    page: int | None = Field(None, ge=1)  # None only counts the pages
    find_offsets: bool = False  # with the count, say where a TIFF's pages start
    offset: int | None = Field(None, ge=0)  # of `page`, which then need not be searched for


class Pdf(Model):
    role = "render"
    outputs = PICTURE
    inputs: ClassVar[Signature] = {"file": Input("uint8", ("N",))}
    Options = PdfOptions
    Params = PdfParams
    requires = ("pypdfium2",)
    memory_mb = 300

    def weights_to_copy(self) -> Mapping[str, Path]:
        return {}

    def fingerprint_files(self) -> Sequence[Path]:
        return ()

    def known_answer(self) -> str:
        from engines.pdf.documents import open_document

        with open_document(np.frombuffer(_HALF_BLACK, np.uint8), PdfOptions()) as document:
            left, right = np.array_split(document.render(1), 2, axis=1)
        if left.mean() > 32 or right.mean() < 224:
            raise Unavailable("pdfium did not draw a black rectangle", "Install pypdfium2 again.")
        return "it draws a black rectangle in its place"

    def example(self) -> dict[str, Array]:
        import pypdfium2

        file = io.BytesIO()
        with pypdfium2.PdfDocument.new() as document:
            document.new_page(595, 842)
            document.save(file)
        return {"file": np.frombuffer(file.getvalue(), np.uint8)}

    def run(self, job: Job) -> Result:
        from engines.pdf.documents import open_document

        number, offset = job.params.page, job.params.offset
        if number and offset is not None:
            with open_document(job.tensors["file"], self.options, offset) as document:
                return Result({"image": document.render(number)})
        with open_document(job.tensors["file"], self.options) as document:
            count = len(document)
            if number is None:
                found = {"offsets": document.offsets()} if job.params.find_offsets else {}
                return Result(data={"pages": count, **found})
            if number > count:
                text = f"there is no page {number}: the document has {count}"
                raise SpillgateError(Code.INVALID_REQUEST, text)
            return Result({"image": document.render(number)}, {"pages": count})
