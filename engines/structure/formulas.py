"""Read displayed formulas as LaTeX, and keep only the answers that suit their pictures."""

import re
from collections.abc import Sequence

import cv2
import numpy as np

from engines.model import Job
from engines.ocr.quads import crop
from engines.paddlekit.network import Network
from engines.structure.areas import Area
from engines.vlm import loops
from spillgate.result import Array

MOST_FORMULAS = 60  # of a page, since each takes a good part of a second on a CPU
MOST_MARKS = 600  # the network stops writing before it has named so many
LONGEST = 60  # in heights. paddlex first scales the shorter side to 384 pixels, however thin
SLACK = 4  # how many times more symbols than marks an answer may have, or fewer

_TOKEN = re.compile(r"\\(?:begin|end)\{[a-z*]+\}(?:\{[lcr| ]+\})?|\\[a-zA-Z]+|\\.|\S")
_DRAWS_NOTHING = re.compile(
    r"[{}^_&~]|\\(?:[\\,;:! ]|left|right|q?quad|(?:begin|end|math|text|bold).*|.*style|[bB]igg?)"
)
_CHINESE = re.compile("[\u4e00-\u9fff]")


class FormulaReader:
    def __init__(self, network: Network) -> None:
        self._network = network

    def read(self, job: Job, image: Array, areas: Sequence[Area]) -> None:
        """Set `content` and `latex` of each displayed formula that gets a plausible answer.

        They are read one at a time, since each thread would load a copy of the network.
        """
        unread = [area for area in areas if area.type == "formula" and area.content is None]
        for area in [area for area in unread if area.label != "inline_formula"][:MOST_FORMULAS]:
            job.check()
            picture = crop(image, area.box)[0]
            if 0 < (marks := _marks(picture)) <= MOST_MARKS:
                (result,) = self._network.predict(np.ascontiguousarray(picture[..., ::-1]))
                latex = result["rec_formula"].strip().strip("$").strip()
                if plausible(latex, marks, "".join(line.text for line in area.lines)):
                    area.content, area.latex = latex, [latex]


def plausible(latex: str, marks: int, text: str) -> bool:
    """Whether a picture with so many marks, in which the recogniser read `text`, may say this."""
    tokens = _TOKEN.findall(latex)
    symbols = sum(not _DRAWS_NOTHING.fullmatch(token) for token in tokens)
    # Blur joins marks and grain adds some, so the recogniser's count is a second opinion.
    fewest, most = sorted([marks, len("".join(text.split())) or marks])
    chinese = _CHINESE.findall(text)  # the small network is weak at it, and leaves words out
    return (
        fewest <= SLACK * symbols <= SLACK * SLACK * (most + 1)
        and tokens.count("{") == tokens.count("}")
        and latex.count(r"\begin{") == latex.count(r"\end{")
        and loops.trim(latex) == latex
        and 2 * sum(character not in latex for character in chinese) <= len(chinese) + 1
    )


def _marks(picture: Array) -> int:
    """How many separate spots of ink it has; none if it is blank, or only a rule."""
    if np.ptp(grey := cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)) < 32:
        return 0
    ink = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    sides = cv2.boundingRect(ink)[2:]
    if max(sides) > LONGEST * min(sides):
        return 0
    sizes = cv2.connectedComponentsWithStats(ink)[2][1:, cv2.CC_STAT_AREA]
    return int((sizes > 2).sum())
