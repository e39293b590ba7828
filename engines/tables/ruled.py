"""Where tables may lie, going by stacks of level rules of one width."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from engines.tables.phrases import Line, Sheet, lines_of
from engines.tables.rulings import Rect, Rule, Rulings, between, clustered


@dataclass
class Area:
    box: Rect
    rules: int  # how many level rules cross the whole of it


def ruled_areas(sheet: Sheet, rulings: Rulings, em: float) -> list[Area]:
    """The largest comes first, since a table's partial rules make areas of their own."""
    areas = []
    for stack in _stacks(rulings.levels, em):
        for run in _runs(stack, sheet, rulings, em):
            left, right = min(r.start for r in run), max(r.end for r in run)
            box = _along_uprights((left, run[0].at, right, run[-1].at), rulings, em)
            box = _on_lined_paper(box, sheet, rulings, em)
            areas.append(Area(_with_open_rows(box, sheet, rulings, em), len(clustered(run, em))))
    return sorted(areas, key=lambda a: (a.box[0] - a.box[2]) * (a.box[3] - a.box[1]))


def _stacks(levels: list[Rule], em: float) -> list[list[Rule]]:
    stacks: defaultdict[int, list[list[Rule]]] = defaultdict(list)  # by where they start
    for rule in levels:
        if rule.end - rule.start < 3 * em:
            continue
        place = int(rule.start // em)
        for stack in (stack for n in (place, place - 1, place + 1) for stack in stacks[n]):
            if max(abs(stack[0].start - rule.start), abs(stack[0].end - rule.end)) < 0.8 * em:
                stack.append(rule)
                break
        else:
            stacks[place].append([rule])
    return [stack for near in stacks.values() for stack in near]


def _runs(stack: list[Rule], sheet: Sheet, rulings: Rulings, em: float) -> Iterator[list[Rule]]:
    """Parts a stack wherever something other than rows lies between two of its rules."""
    run, was_framed = [stack[0]], False
    labels = 0  # bands at the run's end that hold only a label, which needs rows under it
    for above, below in pairwise(stack):
        left, top, right, bottom = box = (above.start, above.at, above.end, below.at)
        if bottom - top < 0.6 * em and not sheet.across(*box):
            run.append(below)
            labels += labels > 0
            continue
        slack = min(0.8 * em, (bottom - top) / 3)
        walls = [
            r
            for r in between(rulings.uprights, left - em / 2, right + em / 2)
            if r.start < top + slack and r.end > bottom - slack
        ]
        inner = [r for r in walls if left + em < r.at < right - em]
        framed = any(r.drawn and r not in inner for r in walls)
        lines = lines_of(sheet.across(*box))
        if any(r.drawn for r in inner) or (inner and not _is_prose(lines, box)):
            rows, label = True, False
        else:
            rows, label = _holds_rows(lines, box), _holds_label(lines, box)
            # A frame that carries on holds a cell as wide as the table; one that stops ends it.
            label = (label or was_framed) if framed else (label and not was_framed)
        # Where every row has its rule, a label in one more of that height has only empty cells.
        rows = rows or (label and not labels and _keeps_pitch([*run[-4:], below], em))
        if rows or label:
            run.append(below)
            labels = 0 if rows or (framed and was_framed) else labels + 1
        else:
            yield run[: len(run) - labels]
            run, labels = [below], 0
        was_framed = framed and (rows or label)
    yield run[: len(run) - labels]


def _keeps_pitch(rules: list[Rule], em: float) -> bool:
    steps = [b.at - a.at for a, b in pairwise(rules)]
    return len(steps) > 3 and max(steps) - min(steps) < 0.2 * em


def _is_prose(lines: list[Line], box: Rect) -> bool:
    left, _, right, _ = box
    width = right - left
    wide = [
        line.left < left + 2.5 * line.em
        and line.right - line.left > max(0.8 * width, 11 * line.em)
        and not line.is_parted
        for line in lines
    ]
    if any(a and b for a, b in pairwise(wide)):
        return True
    long = [p for line in lines for p in line.phrases if p.width > 0.27 * width and p.is_long]
    starts = sum(p.left < left + 2 * p.em for p in long)
    ends = sum(p.right > right - 4 * p.em for p in long if p.left > left + width / 2)
    return min(starts, ends) > max(5, len(lines) / 4)  # in columns


def _holds_rows(lines: list[Line], box: Rect) -> bool:
    left, top, right, bottom = box
    if not lines or any(line.is_caption for line in lines) or _is_prose(lines, box):
        return False
    em = median(line.em for line in lines)
    largest = max((line.em for line in lines if line.is_parted), default=bottom - top)
    if any(line.em > 1.25 * largest and line.phrases[0].text[:3].isalpha() for line in lines):
        return False  # a heading, between two tables
    if any(line.left < left - em or line.right > right + em for line in lines):
        return False
    if max(lines[0].top - top, bottom - lines[-1].bottom) > 2.2 * em:
        return False
    if any(b.top - a.bottom > 3.5 * em for a, b in pairwise(lines)):
        return False
    if len(lines) == 1 and len(lines[0].phrases) > 1:
        return lines[0].is_parted or bottom - top < 3 * em
    return any(line.is_parted for line in lines) or any(
        # Cells that are centred on one another may share no line.
        b.y - a.y < em and (a.right < b.left or b.right < a.left)
        for a, b in pairwise(lines)
    )


def _holds_label(lines: list[Line], box: Rect) -> bool:
    if len(lines) != 1 or lines[0].is_caption:
        return False
    line = lines[0]
    return (
        box[3] - box[1] < 3.1 * line.em
        and box[0] - line.em < line.left
        and line.right < box[2] + line.em
        and not (line.phrases[-1].is_long and line.phrases[-1].text.endswith((".", "。")))
    )


def _along_uprights(box: Rect, rulings: Rulings, em: float) -> Rect:
    """A table with no top or bottom rule goes as far as the rules between its columns."""
    left, top, right, bottom = box
    inner = [r for r in between(rulings.uprights, left + em, right - em) if r.drawn]
    for rule in sorted(inner, key=lambda r: r.start):
        if rule.start < bottom + 0.4 * em and rule.end > top:
            bottom = max(bottom, rule.end)
    for rule in sorted(inner, key=lambda r: -r.end):
        if rule.end > top - 0.4 * em and rule.start < bottom:
            top = min(top, rule.start)
    return left, top, right, bottom


def _on_lined_paper(box: Rect, sheet: Sheet, rulings: Rulings, em: float) -> Rect:
    """There the level rules are the paper's, and only the uprights say where a table lies."""
    left, top, right, bottom = box
    walls = [r for r in rulings.inside(box, em).uprights if r.drawn and r.end - r.start > 3 * em]
    walls = [r for r in walls if left + em < r.at < right - em]
    if len(walls) < 3:
        return box
    start, end = max(top, min(r.start for r in walls)), min(bottom, max(r.end for r in walls))
    if all(walls[0].at < p.x < walls[-1].at for p in sheet.across(left, start, right, end)):
        return walls[0].at, start, walls[-1].at, end
    return box


def _with_open_rows(box: Rect, sheet: Sheet, rulings: Rulings, em: float) -> Rect:
    """Adds the rows above the first rule and below the last that keep to the same columns."""
    left, top, right, bottom = box
    sides = between(rulings.uprights, left - em / 2, left + em / 2)
    if any(r.drawn and r.start < top + em and r.end > bottom - em for r in sides):
        return box
    known = [line for line in lines_of(sheet.across(*box)) if len(line.phrases) > 1]
    for way in (-1, 1):
        edge = reached = top if way < 0 else bottom
        skipped = 0
        for line in _outwards(sheet, left, right, edge, way, em):
            near, far = (line.top, line.bottom)[::way]
            if (
                (near - reached) * way > (1.1 if reached in box else 1.5) * line.em
                or line.left < left - line.em / 2
                or line.right > right + line.em / 2
                or line.is_caption
                or (known and not line.is_parted and line.em > 1.25 * known[0].em)
            ):
                break
            reached = far
            model = max(known[-4:] + known[:4], key=lambda k: len(k.phrases), default=line)
            if line.is_parted and _agrees(line, model):
                known.append(line)
                edge, skipped = far, 0
            elif model is line or skipped > 3 or not _keeps_to_a_column(line, model):
                break
            elif way > 0 and edge != bottom and not skipped and line.left > model.gaps[0][1] - em:
                edge = far
            elif way < 0:
                break
            else:
                skipped += 1
        top, bottom = min(top, edge), max(bottom, edge)
    return left, top, right, bottom


def _outwards(
    sheet: Sheet, left: float, right: float, edge: float, way: int, em: float
) -> Iterator[Line]:
    """The lines above or below an edge, the nearest first."""
    while True:
        low, high = sorted((edge + way * 0.01 * em, edge + way * 4 * em))
        if not (lines := lines_of(sheet.across(left, low, right, high))):
            return
        line = lines[0 if way > 0 else -1]
        yield line
        edge = (max if way > 0 else min)(phrase.y for phrase in line.phrases)


def _agrees(line: Line, model: Line) -> bool:
    """Whether two lines have most of their gaps in the same places."""
    fewer, more = sorted((line.gaps, model.gaps), key=len)
    shared = sum(any(a < d and c < b for c, d in more) for a, b in fewer)
    return shared > 0.7 * len(fewer) and 3 * len(fewer) >= len(more)


def _keeps_to_a_column(line: Line, model: Line) -> bool:
    return not any(p.left < a and b < p.right for p in line.phrases for a, b in model.gaps)
