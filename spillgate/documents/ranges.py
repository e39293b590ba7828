"""Ranges of pages, such as 1-3,7,10-"""

import sys

from spillgate.errors import Code, SpillgateError

PAGES_PATTERN = r"^ *[0-9]{1,9} *(- *([0-9]{1,9})? *)?(, *[0-9]{1,9} *(- *([0-9]{1,9})? *)?){0,99}$"


def select(pages: str | None, count: int, limit: int = sys.maxsize) -> list[int]:
    """The numbers that a range picks, in the document's order."""
    spans = []
    for part in (pages or "1-").split(","):
        first, dash, last = part.partition("-")
        start = int(first)
        end = int(last) if last.strip() else count if dash else start
        if not 1 <= start <= end <= count:
            text = f"pages={part.strip()} is not a range within the document, which has {count}"
            raise SpillgateError(Code.INVALID_REQUEST, text)
        spans.append(range(start, min(end, start + limit) + 1))
    numbers = sorted({number for span in spans for number in span})
    if len(numbers) > limit:
        text = f"the document has {count} pages, and {limit} can be read at once (limits.pages)"
        raise SpillgateError(Code.IMAGE_TOO_LARGE, f"{text}; choose some with `pages`")
    return numbers
