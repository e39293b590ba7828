"""How deep each heading and each item of a list lies, consistently over a document."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from spillgate.documents import markers
from spillgate.documents.page import OutlineEntry
from spillgate.documents.parts import Part

Style = tuple[float, bool, bool, bool]  # the less, the more it stands out

_BYLINE = re.compile(
    r"(?:(?:[A-Z][a-z]+ed |Written )?[Bb]y:?|Authors?:) [A-Z][\w.]* [A-Z]"
    r"|(?:\d{1,2}\.? )?[A-Z][a-z]{2,8}\.? (?:\d{1,2}, )\d{4}$|\d{1,2}\.? [A-Z][a-z]{2,8} \d{4}$"
)


def match_outline(parts: Sequence[Part], outline: Sequence[OutlineEntry]) -> None:
    """Make headings of the parts of one page that its bookmarks name."""
    levels = {markers.key(entry["title"]): entry["level"] for entry in outline}
    levels.pop("", None)
    short = [p for p in parts if p.kind in ("heading", "text", "item") and len(p.rows) <= 3]
    for part in sorted(short, key=lambda part: part.kind != "heading") if levels else ():
        text = " ".join(row.text for row in part.rows)
        number = markers.section(text)
        bare = text[number[1] :] if number else text.partition(" ")[2] * (text[1:2] == " ")
        if level := levels.pop(markers.key(text), 0) or levels.pop(markers.key(bare), 0):
            part.kind, part.level = "heading", level


def set_headings(parts: Sequence[Part]) -> None:
    headings = [part for part in parts if part.kind == "heading"]
    styles = _styles(headings)
    if _has_title_page(parts):  # its type may be smaller than the chapters'
        styles[headings[0]] = (-float("inf"), False, False, False)
    depths = {p: number[0] for p in headings if (number := markers.section(p.text))}
    # Headings numbered alike are of one rank, and so are those with no number in the same type.
    by_depth: dict[float, Counter[Style]] = defaultdict(Counter)
    for part, depth in depths.items():
        by_depth[depth][styles[part]] += 1
    ranks: dict[float, tuple[Style, float]] = {}
    alike: dict[Style, tuple[Style, float]] = {}
    for depth in sorted(by_depth):
        usual = by_depth[depth].most_common(1)[0][0]
        ranks[depth] = (max([usual, *(style for style, _ in ranks.values())]), depth)
        alike.setdefault(usual, ranks[depth])
    rank = {
        part: ranks[depths[part]] if part in depths else alike.get(style, (style, 0))
        for part, style in styles.items()
    }
    marked: dict[tuple[Style, float], list[int]] = defaultdict(list)
    for part in headings:
        marked[rank[part]] += [part.level] * bool(part.level)
    order = sorted(marked)
    # The title is seldom in the outline, and stands above it.
    offset = int(any(marked.values()) and not marked[order[0]])
    levels, level = {}, 0
    uses = Counter(rank.values())
    subtitles = [rank[part] for part in headings[1:2] if uses[rank[part]] == 1]
    for n, one in enumerate(order):
        levels[one] = int(median(marked[one])) + offset if marked[one] else level + 1
        # A subtitle that is smaller than the sections' headings pushes no others down.
        if n < 2 or one not in subtitles or headings[1] in depths:
            level = levels[one]
    for part in headings:
        part.level = max(1, min(part.level + offset if part.level else levels[rank[part]], 6))
    # One of a kind, such as a small "Abstract", lies just under the heading before it.
    for last, part in pairwise(headings):
        if uses[rank[part]] == 1 and part not in depths and not marked[rank[part]]:
            part.level = min(part.level, last.level + 1)


def _has_title_page(parts: Sequence[Part]) -> bool:
    first = [part for part in parts if part.page == 0]
    titles = [part for part in first if part.kind == "heading"]
    sparse = len(first) < len(parts) and not any(row.full for p in first for row in p.rows[:-1])
    return sparse and len(titles) == 1 and titles[0].rows[0].scale > 1.5


def with_chapter_names(parts: Sequence[Part]) -> list[Part]:
    """The same parts, where "Chapter 1" and the name under it are one heading."""
    kept: list[Part] = []
    for part in parts:
        last = kept[-1] if kept else None
        if last and last.kind == part.kind == "heading" and last.page == part.page:
            label, name = last.rows[0], part.rows[0]
            number = markers.section(label.text)
            bare = (
                len(last.rows) == 1 and number and number[0] < -1 and number[1] == len(label.text)
            )
            if bare and name.size > 0.95 * label.size and not markers.section(name.text):
                part.rows, part.level = [label, *part.rows], part.level or last.level
                kept.pop()
        kept.append(part)
    return kept


def _styles(headings: Sequence[Part]) -> dict[Part, Style]:
    sizes = {p: max(row.scale if row.width else row.size for row in p.rows) for p in headings}
    styles, step = {}, float("inf")
    for part in sorted(headings, key=lambda part: -sizes[part]):
        row = part.rows[0]
        if sizes[part] * (1.04 if row.exact else 1.3) < step:
            step = sizes[part]
        styles[part] = (-step, not row.bold, not part.text.isupper(), row.italic)
    return styles


def demote_bylines(parts: Sequence[Part]) -> None:
    """Authors and dates are set larger than the body, but head nothing."""
    opening = [part for part in parts[:16] if part.page == 0]
    title = max(opening, key=lambda part: part.rows[0].scale * (not part.floats), default=None)
    if title is None or title.kind != "heading":
        return
    middle = title.rows[0].left + title.rows[0].width / 2
    after = opening[opening.index(title) + 1 :]
    for part, following in zip(after, [*after[1:], None], strict=False):
        row, text = part.rows[0], " ".join(row.text for row in part.rows)
        dated = text[-1:].isdigit() and part is after[0]  # as the entries of a diary are
        if part.kind == "heading" and not part.level and _BYLINE.match(text) and not dated:
            part.kind = "text"
            continue
        if row.bold or part.level or markers.section(text) or len(text) > 200:
            return
        centred = abs(row.left + row.width / 2 - middle) < row.size
        heads = following and following.kind == "text" and following.rows[0].scale < 1.05
        if part.kind == "heading" and row.exact and row.scale < 1.5 and (centred or not heads):
            part.kind = "text"


def set_items(parts: Sequence[Part]) -> None:
    """An item lies within the last one that begins further left."""
    open_items: list[tuple[float, str]] = []  # each one's left edge, and its marker's family
    last: Part | None = None
    for part in parts:
        row = part.rows[0]
        marker = markers.item(part.text) if part.kind == "item" else None
        if part.kind == "note":
            continue
        together = last is not None and (last.page, last.column) == (part.page, part.column)
        slack = 0.8 * row.size
        if marker is None:
            if part.kind in ("text", "code") and together:
                open_items = [one for one in open_items if one[0] + slack < row.left]
                inside = open_items and row.left < open_items[-1][0] + 4 * row.size
                open_items = open_items if inside else []
                part.level = len(open_items)
            else:
                open_items = []
            continue
        same = [left for left, family in open_items if family == marker.family]
        if same and last and (not together or last.rows[-1].top > row.top):
            shift = row.left - min(reversed(same), key=lambda left: abs(left - row.left))
            open_items = [(left + shift, family) for left, family in open_items]
        while open_items and open_items[-1][0] > row.left + slack:
            open_items.pop()
        level = [n for n, (left, _) in enumerate(open_items) if left > row.left - slack]
        peers = [n for n in level if open_items[n][1] == marker.family]
        # With no indent, "(a)" still lies within "1.", but "4." begins no list within "D.".
        begins = marker.ordinal and (marker.family != "open 1" or marker.ordinal == "1")
        if peers or (level and not (begins and " " in open_items[-1][1])):
            del open_items[(peers or level)[0] :]
        open_items = [*open_items[:7], (row.left, marker.family)]
        part.level, last = len(open_items), part
