"""A table's columns, and the columns that each of its phrases lies in."""

from bisect import bisect
from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise

from engines.tables.phrases import Line, Phrase
from engines.tables.rulings import Rule, clustered
from spillgate.documents.script import is_ideographic

Entry = tuple[int, Phrase]  # with the number of its line


@dataclass
class Divide:
    """What parts two columns: a strip of white, and any rules that run down it."""

    left: float
    right: float
    rules: list[Rule]
    walled: bool = False  # ruled on most lines, so that a break in the rule means a span

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    def is_ruled_at(self, y: float) -> bool:
        return any(rule.covers(y) for rule in self.rules)


class Columns:
    def __init__(
        self, lines: list[Line], uprights: list[Rule], sides: tuple[float, float], em: float
    ) -> None:
        entries = [(n, phrase) for n, line in enumerate(lines) for phrase in line.phrases]
        walls = _walls(lines, uprights, sides, em)
        places = [wall.x for wall in walls]
        bays: list[list[Entry]] = [[] for _ in range(len(walls) + 1)]
        for entry in entries:
            first = bisect(places, entry[1].left + em / 3)
            if first >= bisect(places, entry[1].right - em / 3):
                bays[min(first, bisect(places, entry[1].x))].append(entry)
        alone = {n for n, line in enumerate(lines) if len(line.phrases) == 1}
        if len(walls) > 1:
            bays = [bay for bay in bays if not _is_spread_out(bay)]
        gaps = [gap for bay in bays for gap in _gaps(bay, alone, bool(walls), em)]
        self.divides = sorted(walls + gaps, key=lambda divide: divide.x)
        self.places = [divide.x for divide in self.divides]
        self.edges = [sides[0], *self.places, sides[1]]
        self.count = len(self.divides) + 1
        self.walled = any(divide.walled for divide in self.divides)
        found: list[list[Phrase]] = [[] for _ in range(self.count)]
        for _, phrase in entries:
            if len(span := self.of(phrase)) == 1:
                found[span.start].append(phrase)
        # How far each column's own text reaches.
        self.extents = [
            (min(p.left for p in own), max(p.right for p in own)) if own else edges
            for own, edges in zip(found, pairwise(self.edges), strict=True)
        ]

    def of(self, phrase: Phrase) -> range:
        slack = min(phrase.em, phrase.width) / 3
        first = bisect(self.places, phrase.left + slack)
        last = max(first, bisect(self.places, phrase.right - slack))
        # To jut into the white between two columns is not to span them.
        if first < last and phrase.right < self.divides[last - 1].right:
            last -= 1
        if first < last and phrase.left > self.divides[first].left:
            first += 1
        return range(first, last + 1)

    def middle(self, span: range) -> float:
        return (self.extents[span.start][0] + self.extents[span[-1]][1]) / 2

    def parted(self, phrase: Phrase) -> list[Phrase]:
        """Cuts a phrase that is really several cells, with narrow gaps between them."""
        if len(span := self.of(phrase)) == 1 or phrase.turned:
            return [phrase]
        crossed = [
            d for d in self.divides[span.start : span[-1]] if not d.rules or d.is_ruled_at(phrase.y)
        ]
        spaces = [(a.box[2], b.box[0]) for (_, a), (_, b) in pairwise(phrase.words)]
        cuts = [
            n
            for n, (a, b) in enumerate(spaces, 1)
            if b - a > 0.2 * phrase.em and any(a <= d.right and d.left <= b for d in crossed)
        ]
        others = [b - a for n, (a, b) in enumerate(spaces, 1) if n not in cuts]
        if len(cuts) < max(2, len(crossed)) or others:
            least = max(0.39 * phrase.em, 1.2 * max(others, default=0))
            cuts = [n for n in cuts if not phrase.words[n][1].text.startswith("(")]  # a unit
            cuts = [n for n in cuts if spaces[n - 1][1] - spaces[n - 1][0] > least]
        return [Phrase(*phrase.words[a:b]) for a, b in pairwise([0, *cuts, len(phrase.words)])]


def _walls(
    lines: list[Line], uprights: list[Rule], sides: tuple[float, float], em: float
) -> list[Divide]:
    inner = [r for r in uprights if sides[0] + 0.7 * em < r.at < sides[1] - 0.7 * em]
    walls = []
    for rules in clustered(inner, 0.6 * em):
        wall = Divide(rules[0].at, rules[-1].at, rules)
        ruled = sum(wall.is_ruled_at(line.y) for line in lines)
        drawn = any(rule.drawn for rule in rules)
        wall.walled = ruled > (0.5 if drawn else 0.7) * len(lines)
        if not wall.walled:
            # A short rule may be a sign in a formula, and a fill may be a word's highlight.
            cut = sum(p.left < wall.x < p.right for line in lines for p in line.phrases)
            if not drawn or not ruled or (cut > ruled and len(inner) == len(rules)):
                continue
        walls.append(wall)
    return walls


def _is_spread_out(entries: list[Entry]) -> bool:
    """Whether its only gaps are between the characters of Chinese labels, set to fill a cell."""
    counts = Counter(n for n, _ in entries)
    parted = [p.text.rstrip(":：") for n, p in entries if counts[n] > 1]
    return bool(parted) and all(len(text) == 1 and is_ideographic(text) for text in parted)


def _gaps(entries: list[Entry], alone: set[int], ruled: bool, em: float) -> list[Divide]:
    """Parts phrases again and again, where most lines have a gap and fewest are cut."""
    found = []
    waiting = [entries]
    while waiting:
        group = waiting.pop()
        parts = _clusters(group)
        if len(parts) > 1:
            parts = _rejoined(parts, ruled, em)
            for a, b in pairwise(parts):
                found.append(Divide(max(p.right for _, p in a), min(p.left for _, p in b), []))
            waiting += [part for part in parts if len(_clusters(part)) == 1]
        elif (x := _best_cut(group, alone, ruled)) is not None:
            waiting.append([(n, p) for n, p in group if not p.left < x < p.right])
    return found


def _clusters(entries: list[Entry]) -> list[list[Entry]]:
    parts: list[list[Entry]] = []
    reach = float("-inf")
    for entry in sorted(entries, key=lambda entry: entry[1].left):
        if entry[1].left > reach:
            parts.append([])
        parts[-1].append(entry)
        reach = max(reach, entry[1].right)
    return parts


def _rejoined(parts: list[list[Entry]], ruled: bool, em: float) -> list[list[Entry]]:
    """Undoes the gaps that part no columns, such as one between a heading and its values."""
    kept = [parts[0]]
    for part in parts[1:]:
        ours, theirs = {n for n, _ in kept[-1]}, {n for n, _ in part}
        gap = min(p.left for _, p in part) - max(p.right for _, p in kept[-1])
        if both := len(ours & theirs):
            stray = both == 1 and min(len(ours), len(theirs)) == 1
            same = stray and (ruled or min(ours & theirs) > 1) and len(ours | theirs) > 2
        else:
            same = ruled or gap < em / 2 or max(ours) < min(theirs) or max(theirs) < min(ours)
        if same:
            kept[-1] = kept[-1] + part
        else:
            kept.append(part)
    return kept


def _best_cut(entries: list[Entry], alone: set[int], ruled: bool) -> float | None:
    """A gap that spanning cells hide."""
    votes: Counter[float] = Counter()  # how the count of gaps, less phrases, changes at each x
    ordered = sorted(entries, key=lambda entry: (entry[0], entry[1].left))
    gaps = [
        (n, a.right, b.left)
        for n, line in groupby(ordered, key=lambda entry: entry[0])
        for (_, a), (_, b) in pairwise(line)
        if a.right < b.left
    ]
    if not gaps:
        return None
    for _, start, end in gaps:
        votes[start] += 2
        votes[end] -= 2
    for _, phrase in entries:
        votes[phrase.left] -= 1
        votes[phrase.right] += 1
    low, high = min(gap[1] for gap in gaps), max(gap[2] for gap in gaps)
    total, scored = 0, []
    for start, end in pairwise(sorted(votes)):
        total += votes[start]
        if low <= start < high:
            scored.append((total, end - start, (start + end) / 2))
    x = max(scored)[2]
    parted = [n for n, start, end in gaps if start < x < end]
    cut = [(n, p) for n, p in entries if p.left < x < p.right]
    if not parted or not cut:
        return None
    headings = [n for n, _ in cut if n < min(parted[0], 3)]
    against = sum(n not in headings and (n not in alone or p.is_long) for n, p in cut)
    if ruled and 2 * len(parted) < len({n for n, _ in entries}):
        return None  # where rules part some columns, a few gaps are only wide spaces
    return x if len(parted) >= 2 and len(parted) > against else None
