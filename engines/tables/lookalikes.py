"""Tells a table from the other things that a page sets in rows and columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import inf
from statistics import median

from engines.tables.cells import Grid
from engines.tables.phrases import Phrase, lines_of
from engines.tables.rulings import Rect

_MARK = r"[•▪◦‣·*–—\uf0b7\uf0a7-]|\(?(\d{1,3}|[a-zA-Z]|[ivx]+)[.):、．]|\[[\w+]{1,9}\]"
_MARKER = re.compile(rf"{_MARK}|\d{{1,3}}(\.\d{{1,2}})*|[^\w\s]")
_ITEM = re.compile(rf"({_MARK})\s*[^\d\s]|[A-H][.．、]")
_CHOICE = re.compile(r"[(（]?(?P<letter>[A-DFGHJ])(?:(?P<point>[.．、)）])|(?![A-Za-z]))")
_PAGE = re.compile(r"(?:.*\. ?\. ?|)\s*(\d{1,4}|[ivx]+)")
_EQUATION_NUMBER = re.compile(r"\([A-Z]?[\d.]+[a-z]?\)")
_RELATION = re.compile(r"[=≤≥≈≡⇒]")
_CODE = re.compile(r"[{};=#]|//|\w\(|:$")

Column = list[list[Phrase]]  # the lines of each cell that starts in it


def is_table(grid: Grid, box: Rect, rules: int, pictures: Sequence[Rect]) -> bool:
    """`rules` counts the level rules that cross it: the fewer, the plainer the rest must be."""
    if is_no_table(grid):
        return False
    columns = _columns(grid)
    in_row = Counter(r for cell in grid.phrases for r in cell.rows)
    rows = sum(count > 1 for count in in_row.values())
    filled = sum(len(c.rows) * len(c.columns) for c in grid.phrases) / (grid.height * grid.width)
    if _is_drawn_on(box, pictures) and (filled < 0.7 or rows < 3):
        return False
    if grid.walled and rules > 1:
        # A form may be blank but for its headings, while a chart has a few words anywhere.
        return (rows > 1 and filled > 0.3) or (in_row[0] > 0.7 * grid.width and rules > 2)
    if rows < 2 or filled < 0.35 or _is_list(columns, rules > 2):
        return False
    if rules > 2:
        return True
    if _is_contents(columns) or _is_formula(columns) or _is_code(columns):
        return False
    if rows < (2 if rules and len(columns) > 2 else 3) or not _is_aligned(columns):
        return False
    if any(
        _share(column, lambda p: p.is_number) > 0.5 and len(column) > 1 for column in columns[1:]
    ):
        return True
    if any("@" in cell[0].text for cell in columns[0]):
        return False  # authors
    headed = all(column[0][0].all_are("bold") for column in columns) and not all(
        cell[0].all_are("bold") for cell in columns[-1]
    )
    flush = all(_spread([cell[0].left for cell in c]) < 0.2 * c[0][0].em for c in columns[:2])
    if rules or grid.walled:
        return True
    if not flush:
        return rows > 4 and len(columns) > 2
    if len(columns) == 2:
        return headed or (filled > 0.9 and _are_pairs(columns))
    return headed or (rows > 3 and filled > 0.7)


def is_no_table(grid: Grid) -> bool:
    """Whether it is plainly something else, whoever says that it is a table."""
    columns = _columns(grid)
    rows = sum(n > 1 for n in Counter(r for cell in grid.phrases for r in cell.rows).values())
    if len(columns) < 2 or not rows or _is_running_text(columns, grid.walled and rows > 2):
        return True
    return _has_choices(grid)


def _columns(grid: Grid) -> list[Column]:
    columns: list[Column] = [[] for _ in range(grid.width)]
    for cell in grid.cells:
        if cell in grid.phrases:
            columns[cell.columns.start].append(grid.phrases[cell])
    return [column for column in columns if column]


def _has_choices(grid: Grid) -> bool:
    """Whether a question's lettered answers stand side by side, with no rule between them."""
    phrases = (phrase for lines in grid.phrases.values() for phrase in lines)
    rows: list[list[re.Match[str]]] = []
    for line in lines_of(phrases):
        words = [word for phrase in line.phrases for _, word in phrase.words]
        edges = [-inf, *(word.box[2] for word in words)]
        choices = [
            (word.box[0], found)
            for word, edge in zip(words, edges, strict=False)
            if word.box[0] - edge > line.em / 2 and (found := _CHOICE.match(word.text))
        ]
        if len(choices) > 1 and not any(
            choices[0][0] < d.x < choices[-1][0] and d.is_ruled_at(line.y) for d in grid.divides
        ):
            rows.append([found for _, found in choices])
    # Bare letters in one row are headings.
    questions = [row for row in rows if all(found["point"] for found in row)]
    questions += [a + b for a, b in pairwise(rows)]
    series = ("".join(sorted(found["letter"] for found in one)) for one in questions)
    return any(letters in ("ABC", "ABCD", "FGHJ") for letters in series)


def _are_pairs(columns: list[Column]) -> bool:
    """Whether short keys have their values beside them, under a row that could be a heading."""
    keys, values = columns
    if any(len(cell) > 1 or cell[0].is_long or cell[0].text.endswith((":", "：")) for cell in keys):
        return False
    fields = any(
        _share(column, lambda p: re.search(r"[:：]\s*\S", p.text)) > 0.5 for column in columns
    )
    marks = _share(keys, lambda p: len(p.text) == 1) > 0.5  # of a list, in whatever sign
    return (
        not (fields or marks) and len(keys) > 3 and len(values[0]) == 1 and not values[0][0].is_long
    )


def _share(column: Column, test: Callable[[Phrase], object]) -> float:
    return sum(bool(test(cell[0])) for cell in column) / len(column)


def _spread(places: list[float]) -> float:
    middle = median(places)
    return median(abs(place - middle) for place in places)


def _is_aligned(columns: list[Column]) -> bool:
    """Whether most columns keep to a side or a middle, as words in loose prose do not."""
    aligned = 0
    for column in columns:
        firsts = [cell[0] for cell in column]
        ways = ([p.left for p in firsts], [p.x for p in firsts], [p.right for p in firsts])
        slack = 0.6 if _share(column, lambda p: p.is_number) > 0.5 else 0.15
        aligned += len(column) > 1 and min(map(_spread, ways)) < slack * firsts[0].em
    return aligned > 0.7 * len(columns)


def _is_drawn_on(box: Rect, pictures: Sequence[Rect]) -> bool:
    left, top, right, bottom = box
    area = (right - left) * (bottom - top)
    return any(
        max(0, min(right, p[2]) - max(left, p[0])) * max(0, min(bottom, p[3]) - max(top, p[1]))
        > max(0.4 * area, 0.15 * (p[2] - p[0]) * (p[3] - p[1]))
        for p in pictures
    )


def _is_running_text(columns: list[Column], ruled: bool) -> bool:
    if ruled:
        return False
    lines = [[phrase for cell in column for phrase in cell] for column in columns]
    prose = [sum(p.is_long for p in column) > 0.6 * len(column) for column in lines]
    longest = max(sum(p.is_long for p in cell) for column in columns for cell in column)
    return longest > 12 or (all(prose) and not all(c[0][0].all_are("bold") for c in columns))


def _is_list(columns: list[Column], ruled: bool) -> bool:
    marked = [_share(column, lambda p: _MARKER.fullmatch(p.text)) == 1 for column in columns]
    worded = _share(columns[1], lambda p: p.is_number) < 0.5
    if len(columns) == 2 and marked[0] and worded:
        return True
    if ruled:
        return False
    # Markers and items by turns are nested lists, or lists side by side.
    pointed = [_share(c, lambda p: re.fullmatch(_MARK, p.text)) > 0.6 for c in columns]
    items = [_share(column, lambda p: _ITEM.match(p.text)) > 0.6 for column in columns]
    rest = [c for c, point in zip(columns, pointed, strict=True) if not point]
    figures = any(_share(column, lambda p: p.is_number) > 0.5 for column in rest)
    return all(items) or (pointed[0] and not figures and len(rest) <= sum(pointed) + 1)


def _is_contents(columns: list[Column]) -> bool:
    pages = [_PAGE.fullmatch(cell[-1].text) for cell in columns[-1]]
    numbers = [int(page[1]) for page in pages if page and page[1].isdecimal()]
    if len(numbers) < 2 or not all(pages[1:]) or numbers != sorted(numbers):
        return False
    values = any(
        _share(c, lambda p: p.is_number and "." not in p.text) > 0.5 for c in columns[1:-1]
    )
    leaders = any(". . ." in p.text or "..." in p.text for c in columns for cell in c for p in cell)
    titled = any(_share(c, lambda p: not p.is_number) > 0.7 for c in columns[:-1])
    return leaders or (bool(pages[0]) and titled and not values)


def _is_formula(columns: list[Column]) -> bool:
    related = [_share(column, lambda p: _RELATION.search(p.text)) for column in columns]
    if _share(columns[-1], lambda p: _EQUATION_NUMBER.fullmatch(p.text)) == 1 and any(related):
        return True
    words = [w for column in columns for cell in column for p in cell for _, w in p.words]
    if all(re.fullmatch(r"[-−]?\d{1,2}|\W+", word.text) for word in words):
        return True  # a matrix
    signs = sum(getattr(word, "math", False) for word in words) / len(words)
    brackets = any(
        unicodedata.category(word.text[0]) == "Co" or "⎛" <= word.text[0] <= "⎭" for word in words
    )
    return max(related) > 0.6 or (any(related) and (signs > 0.3 or brackets))


def _is_code(columns: list[Column]) -> bool:
    phrases = [phrase for column in columns for cell in column for phrase in cell]
    fixed = sum(phrase.all_are("mono") for phrase in phrases)
    signs = sum(bool(_CODE.search(phrase.text)) for phrase in phrases)
    return fixed > 0.45 * len(phrases) and signs > 0.15 * len(phrases)
