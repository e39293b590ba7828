"""The parts that a whole document is made of."""

from dataclasses import dataclass, field
from typing import Literal

from spillgate.documents.page import Span
from spillgate.documents.paragraphs import Kind
from spillgate.documents.rows import Row
from spillgate.documents.tables import Table


@dataclass(eq=False)
class Part:
    kind: Kind | Literal["table", "picture", "formula", "failure"]
    rows: list[Row]  # never empty: what has no lines has one row, for its place
    page: int = 0  # where it ends, counted among the pages given
    column: int = 0
    indent: float = 0.0  # of its first row, in ems
    level: int = 0  # of a heading, from 1; of an item or a paragraph within one, from 1
    name: str = ""  # a picture's file, or the label of a note that the text refers to
    table: Table = field(default_factory=list)
    text: str = ""  # its rows, once they have been run together
    spans: list[Span] = field(default_factory=list)
    notes: dict[int, str] = field(default_factory=dict)  # labels, by where their marks start

    @property
    def floats(self) -> bool:
        """Whether a paragraph may go on past it."""
        return self.kind in ("table", "picture", "caption", "note")
