"""Words into phrases, which no rule or wide gap parts, and phrases into lines."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple, Protocol
from unicodedata import east_asian_width

from engines.symbols import SCRIPTS
from engines.tables.rulings import Rect, Rule, Rulings, between
from spillgate.documents.script import in_reading_order, is_ideographic, join

_SPACE = 0.55  # ems; a wider gap is more than a space
_FIXED_SPACE = 0.8  # the same, in type of fixed width
_FIGURE = re.compile(r"[-−–+$€£¥]?\d[\d.,]*(?<![.,])%?")
_THOUSANDS = re.compile(r"[-−–+$€£¥]?\d{1,3} \d{3}([.,]\d+)?%?")
_NUMBER = re.compile(r"\W*\d[\d\W⁰¹²³⁴-⁹₀-₉]*([a-zA-Z]{1,2}\W*|[eE]\W?\d+)?")
_CAPTION = re.compile(
    r"(?i:tab(le|elle|leau|la|ela)?|fig(ure)?|algorithm|listing|exhibit|таблица|[表图圖])"
    r"\.? ?([A-Z]?\.?\d+|[IVX]+\b)"
)
_CURRENCIES = frozenset("$€£¥")
_BULLETS = frozenset("•▪◦‣\uf0b7\uf0a7")
LEFT, MIDDLE = attrgetter("left"), attrgetter("y")


class Word(Protocol):
    """`size`, `spaced`, `bold`, `mono`, `math` and `script` are heeded too, where it has them."""

    @property
    def text(self) -> str: ...
    @property
    def box(self) -> Rect: ...


class _Part(NamedTuple):
    text: str
    box: Rect
    size: float


Placed = tuple[int, Word]  # with its place among the page's words


def spelling(word: Word) -> str:
    """A cell has no styles, so a script is written in its own characters: 10³ is not 103."""
    small = SCRIPTS.get(getattr(word, "script", None) or "")
    if small and all(ord(one) in small and not one.isalpha() for one in word.text.replace(",", "")):
        return word.text.translate(small)
    return word.text


def em_of(word: Word) -> float:
    return max(getattr(word, "size", 0) or (word.box[3] - word.box[1]) / 1.2, 1e-3)


class Phrase:
    __slots__ = ("_text", "bottom", "em", "left", "right", "top", "turned", "words", "y")

    def __init__(self, first: Placed, *rest: Placed) -> None:
        self.words = [first]  # from the left
        self.left, self.top, self.right, self.bottom = first[1].box
        self.em = em_of(first[1])
        self.y = (self.top + self.bottom) / 2
        self.turned = False
        self._text = ""
        for placed in rest:
            self.add(placed)

    def add(self, placed: Placed) -> None:
        word = placed[1]
        self.words.append(placed)
        self._text = ""
        if word.box[2] > self.right:
            self.right = word.box[2]
        # Scripts and tall signs do not say where the line lies.
        if (em := em_of(word)) > 1.1 * self.em or self.bottom - self.top > 1.7 * em >= self.em:
            self.em, self.top, self.bottom = em, word.box[1], word.box[3]
            self.y = (self.top + self.bottom) / 2

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def text(self) -> str:
        self._text = self._text or self._spelt()
        return self._text

    @property
    def is_number(self) -> bool:
        return bool(_NUMBER.fullmatch(self.text))

    @property
    def is_long(self) -> bool:
        """Whether it could be a line of running text."""
        return self.width > 11 * self.em and (
            len(self.words) > 3 or self.text.count(" ") > 2 or is_ideographic(self.text)
        )

    def all_are(self, style: str) -> bool:
        return all(getattr(word, style, False) for _, word in self.words)

    def _spelt(self) -> str:
        if len(self.words) == 1:
            return self.words[0][1].text.strip()
        given = sorted(self.words, key=lambda placed: placed[0])
        if given[-1][0] - given[0][0] < len(given) and all(hasattr(w, "spaced") for _, w in given):
            # Its source knows the logical order, which geometry can only guess.
            spelt = (" " * getattr(word, "spaced", True) + spelling(word) for _, word in given)
            return "".join(spelt).strip()
        pieces = [spelling(self.words[0][1])]
        for (_, before), (_, word) in pairwise(self.words):
            if word.box[0] - before.box[2] < 0.12 * self.em:
                pieces[-1] += spelling(word)
            else:
                pieces.append(spelling(word))
        return join(in_reading_order(pieces))


class Line:
    """Phrases at one height, from the left."""

    def __init__(self, phrases: list[Phrase]) -> None:
        self.y = phrases[len(phrases) // 2].y
        self.phrases = sorted(phrases, key=LEFT)
        self.em = max(p.em for p in phrases)
        self.left, self.right = self.phrases[0].left, max(p.right for p in phrases)
        self.top, self.bottom = min(p.top for p in phrases), max(p.bottom for p in phrases)

    @property
    def gaps(self) -> list[tuple[float, float]]:
        return [(a.right, b.left) for a, b in pairwise(self.phrases)]

    @property
    def is_caption(self) -> bool:
        first = self.phrases[0]
        if not (label := _CAPTION.match(first.text)):
            return False
        return len(self.phrases) <= 2 or first.text[label.end() :].startswith((":", "."))

    @property
    def is_parted(self) -> bool:
        """Whether its gaps part cells, and are not spaces that justifying has stretched."""
        if len(self.phrases) == 1:
            return False
        words = [word for phrase in self.phrases for _, word in phrase.words]
        if len(words) < 4 or 2 * sum(w.text[:1].islower() for w in words) < len(words):
            return True
        spaces = sorted(
            b.box[0] - a.box[2] for a, b in pairwise(words) if a.text[-1] not in ".,:;?!"
        )
        if max(b - a for a, b in self.gaps) > 2.2 * self.em or not spaces:
            return True
        return spaces[-1] > spaces[len(spaces) // 3] + 0.15 * self.em


class Sheet:
    """The phrases that no table has taken, to be looked up by place."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._phrases = sorted(phrases, key=MIDDLE)
        self._heights = [phrase.y for phrase in self._phrases]
        self.taken: set[Phrase] = set()
        self._holders: defaultdict[int, list[Phrase]] = defaultdict(list)  # of each cut word
        for phrase in self._phrases:
            for n, word in phrase.words:
                if isinstance(word, _Part):
                    self._holders[n].append(phrase)

    def with_whole_words(self, lines: list[Line]) -> list[Line]:
        """A table that takes one part of a word takes the other, which nobody else would."""
        if not self._holders:
            return lines
        found = [phrase for line in lines for phrase in line.phrases]
        seen = set(found)
        for phrase in found:
            for other in (p for n, _ in phrase.words for p in self._holders.get(n, ())):
                if other not in seen:
                    seen.add(other)
                    found.append(other)
        return lines_of(found)

    def across(self, left: float, top: float, right: float, bottom: float) -> list[Phrase]:
        """Those whose middles lie between two heights, and that reach between two sides."""
        first, last = bisect_left(self._heights, top), bisect_right(self._heights, bottom)
        return [
            p
            for p in self._phrases[first:last]
            if p.right > left and p.left < right and p not in self.taken
        ]


def lines_of(phrases: Iterable[Phrase]) -> list[Line]:
    groups: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=MIDDLE):
        if groups and phrase.y - groups[-1][len(groups[-1]) // 2].y < 0.33 * phrase.em:
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
    return [Line(group) for group in groups]


def phrases_of(words: Sequence[Word], rulings: Rulings, em: float) -> list[Phrase]:
    phrases, level = _turned(words)
    if rulings.uprights:
        level = [(n, part) for n, word in level for part in _cut_at_rules(word, rulings.uprights)]
    latest: defaultdict[int, list[Phrase]] = defaultdict(list)  # by height, in ems
    for placed in sorted(level, key=lambda placed: placed[1].box[0]):
        word = placed[1]
        y = (word.box[1] + word.box[3]) / 2
        row = int(y // em)
        near = (p for n in (row - 1, row, row + 1) for p in latest[n][-2:])
        for phrase in sorted(near, key=lambda p: abs(p.y - y)):
            if _goes_on(phrase, word, y, rulings.uprights):
                phrase.add(placed)
                break
        else:
            phrases.append(Phrase(placed))
            latest[row].append(phrases[-1])
    return phrases


def without_underlines(rulings: Rulings, sheet: Sheet, em: float) -> Rulings:
    """Drops the level rules that belong to text: underlines, and the bars of fractions."""

    def is_text(rule: Rule) -> bool:
        return any(
            p.top < rule.at < p.bottom + 0.1 * p.em
            and p.left - 0.2 * p.em < rule.start
            and rule.end < p.right + 0.2 * p.em
            for p in sheet.across(rule.start, rule.at - em, rule.end, rule.at + em)
        )

    return Rulings([rule for rule in rulings.levels if not is_text(rule)], rulings.uprights)


def _cut_at_rules(word: Word, uprights: list[Rule]) -> list[Word]:
    """In cells with no padding, a figure may make one word with the next cell's text."""
    left, top, right, bottom = word.box
    text, em = word.text, em_of(word)
    for rule in between(uprights, left + 0.4 * em, right - 0.4 * em):
        if not (rule.drawn and rule.covers((top + bottom) / 2) and _is_inner(rule, uprights)):
            continue
        ends = list(accumulate(1 + (east_asian_width(c) in "WF") for c in text))
        cuts = [
            (abs(left + (right - left) * ends[n - 1] / ends[-1] - rule.at), n)
            for n in range(1, len(text))
            if text[n - 1].isalpha() != text[n].isalpha()
        ]
        error, n = min(cuts, default=(em, 0))
        if error < 0.7 * em:
            return [
                _Part(text[:n], (left, top, rule.at, bottom), em),
                _Part(text[n:], (rule.at, top, right, bottom), em),
            ]
    return [word]


def _is_inner(rule: Rule, uprights: list[Rule]) -> bool:
    """A word that runs over a table's side stays whole, or half of it would be left outside."""
    y = (rule.start + rule.end) / 2
    return len({r.at > rule.at for r in uprights if r.at != rule.at and r.covers(y)}) == 2


def _goes_on(phrase: Phrase, word: Word, y: float, uprights: list[Rule]) -> bool:
    size, last = em_of(word), phrase.words[-1][1]
    em = max(size, phrase.em)
    unequal = min(size, phrase.em) < 0.85 * em
    if abs(y - phrase.y) > (0.65 if unequal else 0.4) * em:
        return False
    gap = word.box[0] - phrase.right
    if gap > (_FIXED_SPACE if getattr(word, "mono", False) else _SPACE) * em:
        # Accounts set the currency apart from its amount, as lists do their bullets.
        leads = len(phrase.words) == 1 and (
            (last.text in _CURRENCIES and gap < 8 * em and bool(_NUMBER.fullmatch(word.text)))
            or (last.text in _BULLETS and gap < 2 * em and word.text[:2].isalpha())
        )
        if not leads:
            return False
    elif gap > 0.2 * em and word.text in _CURRENCIES and phrase.words[0][1].text in _CURRENCIES:
        return False
    elif gap > 0.2 * em and _FIGURE.fullmatch(word.text) and _FIGURE.fullmatch(last.text):
        two = len(phrase.words) == 1 and not _THOUSANDS.fullmatch(f"{last.text} {word.text}")
        if two or (gap > 0.4 * em and not getattr(word, "mono", False)):
            return False
    walls = between(uprights, phrase.right - 0.1 * em, word.box[0] + 0.1 * em) if uprights else ()
    return not any(r.covers(y) and (r.drawn or r.end - r.start > 1.5 * em) for r in walls)


def _turned(words: Sequence[Word]) -> tuple[list[Phrase], list[Placed]]:
    """The phrases that run up or down the page, and the other words."""
    stacks: list[list[Placed]] = []
    for placed in enumerate(words):
        if not placed[1].text.strip():
            continue
        box = placed[1].box
        last = stacks[-1][-1][1].box if stacks else None
        if (
            last
            and abs(box[0] - last[0]) + abs(box[2] - last[2]) < 0.05 * (box[2] - box[0])
            and max(box[1] - last[3], last[1] - box[3]) < 0.5 * (box[2] - box[0])
        ):
            stacks[-1].append(placed)
        else:
            stacks.append([placed])
    turned, level = [], []
    for stack in stacks:
        if not any(_is_turned(word) for _, word in stack):
            level += stack
            continue
        phrase = Phrase(*stack)
        phrase.turned, phrase.em = True, max(phrase.width / 1.2, 1e-3)
        phrase.top = min(word.box[1] for _, word in stack)
        phrase.bottom = max(word.box[3] for _, word in stack)
        phrase.y = (phrase.top + phrase.bottom) / 2
        turned.append(phrase)
    return turned, level


def _is_turned(word: Word) -> bool:
    left, top, right, bottom = word.box
    return len(word.text) > 2 and bottom - top > max(
        1.3 * (right - left), 1.6 * getattr(word, "size", 0)
    )
