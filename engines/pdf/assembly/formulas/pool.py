"""A page's words, to be searched by place while some are folded into others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from engines.pdf.layer.content import Word


class Pool:
    def __init__(self, words: Sequence[Word], em: float) -> None:
        self._step = em
        self._bands: defaultdict[int, list[Word]] = defaultdict(list)
        self.gone: set[Word] = set()
        self.made: list[Word] = []
        for word in words:
            self._bands[int(word.baseline // em)].append(word)

    def within(self, left: float, top: float, right: float, bottom: float) -> Iterator[Word]:
        """Those that reach between the two sides, and whose baselines are between the levels."""
        for band in range(int(top // self._step), int(bottom // self._step) + 1):
            for word in self._bands.get(band, ()):
                if word.box[0] < right and left < word.box[2] and top < word.baseline < bottom:
                    yield word

    def fold(self, parts: Sequence[Word], whole: Word) -> None:
        for part in parts:
            self._bands[int(part.baseline // self._step)].remove(part)
        self._bands[int(whole.baseline // self._step)].append(whole)
        self.gone.update(parts)
        self.made.append(whole)
