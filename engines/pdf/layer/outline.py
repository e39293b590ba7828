"""The bookmarks that lead to one page.

Every page asks, so a walk of the whole outline would make a book's cost grow with its square.
Bookmarks follow the pages, so only the branches that can hold this page are walked.
"""

import ctypes
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import pypdfium2
from pypdfium2 import raw

from engines.pdf.layer.calls import address, bare, string
from spillgate.documents.page import OutlineEntry

_MAX_STEPS = 20_000  # from one bookmark to the next, which costs far less than finding its page
_MAX_LOOKUPS = 500
_MAX_LEVEL = 12
_FEW = 24  # siblings that are all looked at, in case they are out of order


def outline_entries(document: pypdfium2.PdfDocument, index: int) -> list[OutlineEntry]:
    return list(_Walk(address(document), index).under(None, 1))


class _Walk:
    def __init__(self, document: int, index: int) -> None:
        self._document, self._index = document, index
        self._seen: set[int] = set()
        self._pages: dict[int, int] = {}

    def under(self, parent: int | None, level: int) -> Iterator[OutlineEntry]:
        marks = self._children(parent) if level <= _MAX_LEVEL else []
        first, last = 0, len(marks)
        if last > _FEW:
            first = max(0, bisect_left(marks, self._index, key=self._page) - 2)
            last = min(last, bisect_right(marks, self._index, key=self._page) + 2)
        for n in range(first, last):
            if len(self._pages) > _MAX_LOOKUPS:
                return
            page = self._page(marks[n])
            if page == self._index:
                mark = ctypes.cast(marks[n], raw.FPDF_BOOKMARK)
                if title := " ".join(string(raw.FPDFBookmark_GetTitle, mark).split()):
                    yield {"level": level, "title": title}
            following = self._page(marks[n + 1]) if n + 1 < len(marks) else -1
            if page <= self._index and not page < following < self._index:
                yield from self.under(marks[n], level + 1)

    def _children(self, parent: int | None) -> list[int]:
        marks, following = [], bare("FPDFBookmark_GetNextSibling")
        mark = bare("FPDFBookmark_GetFirstChild")(self._document, parent)
        while mark and mark not in self._seen and len(self._seen) < _MAX_STEPS:
            self._seen.add(mark)
            marks.append(mark)
            mark = following(self._document, mark)
        return marks

    def _page(self, mark: int) -> int:
        """Or -1, if it leads to none."""
        if mark not in self._pages:
            target = bare("FPDFBookmark_GetDest")(self._document, mark)
            page = bare("FPDFDest_GetDestPageIndex")(self._document, target) if target else -1
            self._pages[mark] = page
        return self._pages[mark]
