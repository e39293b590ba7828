"""From an image to a page with blocks: the steps that both profiles share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from engines.model import Job
from engines.ocr.reader import Reader
from engines.structure import blocks, grid
from engines.structure.areas import Area
from engines.structure.formulas import FormulaReader
from engines.structure.full import Full
from engines.structure.light import Light
from engines.structure.paragraphs import text_of
from engines.structure.seals import SealReader
from engines.structure.tables import TableReader, rows_of
from spillgate.documents.page import Page
from spillgate.result import Array

# What a page says of the areas with these labels that no model read.
_UNREAD = {
    "table": "tables given as rows of text, with no grid",
    "formula": "formulas not read as LaTeX",
    "chart": "charts whose values were not read",
    "seal": "seals whose curved text was not read",
}


@dataclass(frozen=True)
class Parser:
    model: str
    reader: Reader
    profile: Light | Full
    tables: TableReader | None
    seals: SealReader | None
    warnings: Sequence[str]
    formulas: FormulaReader | None = None

    def parse(self, job: Job, image: Array) -> Page:
        page = self.reader.set_upright(job, image)
        found, reading = self.profile.parse(job, page)
        for area in found:
            if area.type == "seal" and self.seals:
                job.check()
                area.content = self.seals.read(job, page.image, area.box)
        ours = reading.vertical or job.params.direction != "auto"
        areas = blocks.arrange(found, reading, self.profile.orders_blocks and not ours)
        for area in areas:
            if area.type == "table" and area.content is None and self.tables:
                job.check()
                area.content = self.tables.read(job, page.image, area)
        if self.formulas:
            self.formulas.read(job, page.image, areas)
        warnings = [*self.warnings, *_unread([a for a in found if a.lines or a.type != "table"])]
        for area in areas:
            area.content = area.content or _plain(area, reading.vertical)
        lines = [line for area in areas for line in area.lines]
        reading = blocks.account(reading, areas)
        result = replace(reading, lines=lines).page(page.frame, self.model, warnings)
        blocks.add(result, areas, page.frame, with_regions=job.params.level == "max")
        return result


def _unread(areas: Sequence[Area]) -> list[str]:
    counts = Counter(
        area.type if area.type in _UNREAD else area.label for area in areas if area.content is None
    )
    return [f"{lack}: {counts[label]}" for label, lack in _UNREAD.items() if counts[label]]


def _plain(area: Area, vertical: bool) -> str:
    if area.type == "table":
        return grid.to_html(grid.from_rows([one.text for one in row] for row in rows_of(area)))
    if area.type in ("figure", "seal"):
        return "\n".join(line.text for line in area.lines)
    return text_of(area.lines, vertical)
