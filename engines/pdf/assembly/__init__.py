"""Make a page of a PDF's text layer: its lines in reading order, and its blocks."""

from engines.pdf.assembly.page import assemble

__all__ = ["assemble"]
