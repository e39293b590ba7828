"""Write pages as one document."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from spillgate.documents.page import as_file


def write(
    pages: Iterable[Mapping[str, Any]], kind: Literal["text", "markdown"], folder: str = ""
) -> str:
    return as_file(pages, kind)
