"""A page as words and rules, which is how the table finder takes a PDF's."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from engines.model import Job
from engines.ocr.quads import TALL, TextLine, corners, part_of, quads_of, sides
from engines.ocr.reader import Upright
from engines.ocr.recognizer import Recognizer
from engines.structure.geometry.marks import Marks
from engines.structure.geometry.picture import Picture, window
from engines.structure.geometry.rules import rules_in
from engines.structure.geometry.words import Word, dash_in, words_of
from engines.tables.rulings import Rect
from spillgate.documents import script
from spillgate.documents.rows import shifted
from spillgate.result import Array

BELIEVED = 0.6
MOST_MARKS = 300  # of a page; more are a picture's grain
_TOUCH = np.array([-3, -3, 3, 3])  # pixels


class Scan:
    def __init__(self, page: Upright, lines: Sequence[TextLine]) -> None:
        self.lines = list(lines)  # in reading order
        self._image = page.image
        quads, picture = quads_of(lines), Picture.of(page)
        boxes = picture.boxes_of(quads)
        rules = rules_in(picture, boxes)
        if squared := picture.squared(rules.levels, rules.uprights, boxes):
            picture, rules = squared, rules_in(squared, squared.boxes_of(quads))
        self.picture, self.rules = picture, rules

    @cached_property
    def words(self) -> list[Word]:
        return words_of(self.lines, self.picture, self.rules)

    @cached_property
    def _is_chinese(self) -> bool:
        return script.is_ideographic("".join(line.text for line in self.lines))

    def box_of(self, box: Array) -> Array:
        """Where a box on the page lies here. Around a tilted thing it has room to spare."""
        return np.asarray(self.picture.boxes_of(corners(*box)))

    def words_in(self, box: Array | Rect) -> list[Word]:
        left, top, right, bottom = box
        return [
            word
            for word in self.words
            if 2 * top <= word.box[1] + word.box[3] <= 2 * bottom
            and 2 * left <= word.box[0] + word.box[2] <= 2 * right
        ]

    def marks(self, box: Array | Rect) -> Marks:
        box = np.array(box, float)
        near = self.words_in(box + 2 * self.picture.em * np.array([-5, -1, 5, 1]))
        return Marks(self.picture, self.rules, near, box)

    def read_missed(self, job: Job, recognizer: Recognizer, boxes: Sequence[Array]) -> bool:
        """Add what the detector overlooks in tables: a lone digit or dash. Say if there was any.

        It also takes a column of lone digits for one line that runs downwards.
        """
        if not (inside := dict.fromkeys(word for box in boxes for word in self.words_in(box))):
            return False
        em = float(np.median([word.size for word in inside]))
        mended = self._mend_dashes(inside, em)
        stacks = [word for word in inside if self._is_stack(word)]
        words, self.words = self.words, [word for word in self.words if word not in stacks]
        marks: dict[tuple[int, int], Array] = {}
        margin = 0.3 * em * np.array([-1, -1, 1, 1])  # a mark may be flush with its column's edge
        for mark in (mark for box in boxes for mark in self.marks(box + margin).like_text()):
            marks.setdefault((mark[0] // self.picture.em, mark[1] // self.picture.em), mark)
        self.words = words
        if not marks or len(marks) > MOST_MARKS:
            return mended
        found = self._read(job, recognizer, list(marks.values()), em)
        new = words_of(found, self.picture, self.rules, em)
        gone = {word.line for word in stacks if sum(_holds(word, one) for one in new) > 1}
        new = [one for one in new if all(w.line in gone or not _holds(w, one) for w in stacks)]
        middles = quads_of(self.lines).mean(axis=1)
        after: dict[int, list[TextLine]] = {}
        for line in dict.fromkeys(word.line for word in new):
            nearest = np.linalg.norm(middles - line.quad.mean(axis=0), axis=1).argmin()
            after.setdefault(int(nearest), []).append(line)
        lines = (one for n, line in enumerate(self.lines) for one in (line, *after.get(n, ())))
        self.lines = [line for line in lines if line not in gone]
        self.words = [word for word in words if word.line not in gone] + new
        return mended or bool(new)

    def lines_of(self, words: Sequence[Word]) -> list[TextLine]:
        """The lines of these words. One that has other words too is first cut in parts."""
        own = set(words)
        for line in {w.line for w in words} & {w.line for w in self.words if w not in own}:
            whole = [word for word in self.words if word.line is line]
            parts = [self._part(list(run)) for _, run in groupby(whole, own.__contains__)]
            at = self.lines.index(line)
            self.lines[at : at + 1] = parts
        return list(dict.fromkeys(word.line for word in words))

    def _part(self, words: list[Word]) -> TextLine:
        line, start = words[0].line, words[0].start
        left, _, right, _ = self.picture.boxes_of(line.quad)
        edges = np.array([min(w.box[0] for w in words), max(w.box[2] for w in words)])
        first, last = ((edges - left) / max(right - left, 1)).clip(0, 1)
        stop = words[-1].start + len(words[-1].text)
        formulas = shifted([span for span in line.formulas if span["start"] < stop], -start)
        quad = part_of(line.quad, first, max(last, first + 1e-3))
        part = TextLine(quad, line.text[start:stop], line.confidence, formulas=formulas)
        for word in words:
            word.line, word.start = part, word.start - start
        return part

    def _mend_dashes(self, words: Iterable[Word], em: float) -> bool:
        """A lone dash may have been read as 1, I or a bullet. Say if any was."""
        mended: dict[TextLine, TextLine] = {}
        for word in words:
            text = word.line.text
            if len(text) > 1 or text in "-–—−_" or (text == "一" and self._is_chinese):
                continue
            if dash := dash_in(self.picture, self.rules, self.picture.boxes_of(word.line.quad), em):
                mended[word.line] = TextLine(word.line.quad, dash, BELIEVED)
                word.text, word.line = dash, mended[word.line]
        self.lines = [mended.get(line, line) for line in self.lines]
        return bool(mended)

    def _is_stack(self, word: Word) -> bool:
        width, height = sides(word.line.quad)
        if height < max(TALL * width, 2 * self.picture.em) or word.line.formulas:
            return False
        left, top, right, bottom = self.picture.boxes_of(word.line.quad)
        start, y, stop, _ = self.rules.levels.T
        crossed = (start < left) & (right < stop) & (abs(2 * y - top - bottom) < (bottom - top) / 2)
        return bool(crossed.any()) or not any(map(str.isalpha, word.line.text))

    def _read(
        self, job: Job, recognizer: Recognizer, marks: list[Array], em: float
    ) -> list[TextLine]:
        quads = []
        for left, top, right, bottom in marks:
            y, reach = (top + bottom) / 2, max(0.6 * em, 0.6 * (bottom - top))
            quads.append(corners(left - 0.3 * em, y - reach, right + 0.3 * em, y + reach))
        lines = recognizer.read(job, self._image, self.picture.to_page(np.array(quads)))
        found = []
        for line, mark in zip(lines, marks, strict=True):
            width, height = (mark[2:] - mark[:2]) / em
            room = mark + 0.15 * em * np.array([-1, -1, 1, 1])
            if min(width, height) < 0.4 and window(self.rules.mask, mark + _TOUCH).any():
                continue  # the ragged edge of a rule, or a piece of one
            if height < 0.3 and width > 0.5 and set(line.text) & set(".…·"):
                found.append(TextLine(line.quad, "…", BELIEVED))
            elif dash := dash_in(self.picture, self.rules, room, em):
                counts = self._is_chinese and self._counts_on(mark[1::2].mean(), lines)
                found.append(TextLine(line.quad, "一" if counts else dash, BELIEVED))
            elif height >= 0.3 and line.text.strip() and line.confidence >= BELIEVED:
                found.append(line)
        return found

    def _counts_on(self, y: float, more: Sequence[TextLine]) -> bool:
        """Whether a stroke is the Chinese numeral one, going by a two or a three in its row."""
        numerals = [line for line in [*self.lines, *more] if line.text[:1] in ("二", "三")]
        boxes = self.picture.boxes_of(quads_of(numerals))
        return bool((abs(boxes[:, 1::2].mean(axis=1) - y) < 6 * self.picture.em).any())


def _holds(word: Word, other: Word) -> bool:
    left, top, right, bottom = word.box
    x, y = np.reshape(other.box, (2, 2)).mean(axis=0)
    return bool(left < x < right and top < y < bottom)
