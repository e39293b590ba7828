"""Digital PDFs: the race against PyMuPDF4LLM and against our own OCR, and growth with length."""

import io
from pathlib import Path
from typing import Annotated

import pypdfium2
import typer

from bench import race
from bench.growth import measure
from bench.ours import ModelsDir, poster, spillgate, weights
from bench.peers import LAUNCHERS, Peer, environment

Folder = Annotated[Path, typer.Argument(help="A folder of PDFs that hold text.", exists=True)]

MARKDOWN = "/v1/ocr?level=middle&format=markdown&style=document"


def pdfs(folder: Folder, rounds: int = 2, ocr_files: int = 4, models_dir: ModelsDir = None) -> None:
    """One request at a time. `ocr_files` of them are also read from their pixels."""
    files = [path.read_bytes() for path in sorted(folder.glob("*.pdf"))]
    if not files:
        raise typer.BadParameter(f"{folder} has no .pdf file")
    # It is AGPL, so it has an environment of its own.
    python, peer = environment("pymupdf4llm", ["pymupdf4llm==2.2.*"]), Peer()
    with spillgate(["ocr", "structure"], weights(models_dir)) as ours:
        with peer.running([python, LAUNCHERS / "serve_pdf.py", peer.port], "/"):
            contenders: dict[str, tuple[race.Running, race.Call]] = {
                "Spillgate": (ours, poster(ours, MARKDOWN, files)),
                "PyMuPDF4LLM": (peer, poster(peer, "/", files)),
            }
            middle = race.race(contenders, len(files) * rounds, 1, rounds)
        few = files[:ocr_files]
        contenders = {
            "the text layer": (ours, poster(ours, "/v1/ocr", few)),
            "text_layer=never": (ours, poster(ours, "/v1/ocr?text_layer=never", few)),
        }
        lines = race.race(contenders, len(few) * rounds, 1, rounds)
        race.compare("PDFs to Markdown", middle, race.rate, "files/s")
        race.compare("PDFs to lines", lines, race.rate, "files/s")
        print("\n| pages | seconds | MB above idle |\n| --- | --- | --- |")
        for count in (30, 300):
            print(f"| {count} | {measure(ours, MARKDOWN, [_book(files, count)], 1, 1)} |")


def _book(files: list[bytes], pages: int) -> bytes:
    """The files' pages over and over."""
    book, saved = pypdfium2.PdfDocument.new(), io.BytesIO()
    while len(book) < pages:
        for file in files:
            source = pypdfium2.PdfDocument(file)
            if wanted := min(len(source), pages - len(book)):
                book.import_pages(source, list(range(wanted)))
    book.save(saved)
    return saved.getvalue()
