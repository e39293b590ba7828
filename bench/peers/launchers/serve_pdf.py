"""PyMuPDF4LLM at its defaults, with its layout model and no OCR, called directly.

serve_pdf.py PORT
"""

import importlib
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

pymupdf, pymupdf4llm = map(importlib.import_module, ["pymupdf", "pymupdf4llm"])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(b"")

    def do_POST(self) -> None:
        with pymupdf.open(stream=self.rfile.read(int(self.headers["Content-Length"]))) as document:
            self.answer(pymupdf4llm.to_markdown(document, use_ocr=False).encode())

    def answer(self, body: bytes) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
