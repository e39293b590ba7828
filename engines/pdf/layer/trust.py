"""Whether a font's glyphs mean what it says. No dictionary is used, so any language passes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from engines.pdf.layer.characters import UNKNOWN, spell_as_tex
from engines.pdf.layer.fonts import Font
from engines.pdf.layer.glyphs import Glyphs
from spillgate.result import Array

# How often each of a to z comes, in a thousand letters of the languages that use them.
_COUNTS = "90 15 33 40 125 14 17 28 75 5 12 47 29 72 70 24 4 65 65 72 38 14 10 3 12 7"
_LETTERS = np.log(np.array(_COUNTS.split(), float) * 26 / 1000)
_SHIFTED = np.array([np.roll(_LETTERS, shift) for shift in range(26)])
_LANGUAGE = 0.2  # the least that prose scores for each letter; random letters score -0.4
_FEW = 8  # glyphs, which are symbols rather than text
_HOLE = re.compile(
    rf"[^\W\d]{UNKNOWN}+[^\W\d]|[^\W\d]{{2}}{UNKNOWN}|{UNKNOWN}[a-z]{{2}}|\d{UNKNOWN}\d"
)


def judge_fonts(glyphs: Glyphs, fonts: Sequence[Font]) -> Array:
    """Which glyphs are in a rubbish encoding. Unmapped codes that read as prose are spelled."""
    rubbish = np.zeros(len(glyphs), bool)
    order = np.argsort(glyphs.font, kind="stable")
    members = np.split(order, np.searchsorted(glyphs.font[order], range(1, len(fonts))))
    unknown = ~glyphs.mapped & (glyphs.text == UNKNOWN)
    # TeX's bitmap fonts have no names, and a title's has too few letters to judge alone.
    bitmaps = unknown & np.array([not font.name for font in fonts], bool)[glyphs.font]
    bitmaps_read = _is_prose(_codes(glyphs, bitmaps))
    for font, rows in zip(fonts, members, strict=False):
        if font.icons or not len(rows):
            continue
        if not font.math and len(lost := rows[unknown[rows]]):
            codes = _codes(glyphs, lost)
            if (bitmaps_read and not font.name) or _is_prose(codes):
                glyphs.text[lost] = spell_as_tex(codes)
        text = "".join(glyphs.text[rows].tolist())
        if font.math:
            rubbish[rows] = text.count(UNKNOWN) > max(200, 0.8 * len(text))
        else:
            rubbish[rows] = _is_rubbish(text)
    return rubbish


def has_holes(text: str) -> bool:
    """Whether glyphs with no meaning spoil a run's text, rather than stand in it as symbols."""
    count = text.count(UNKNOWN)
    return count > 0 and bool(_HOLE.search(text) or count >= max(4, 0.4 * len(text)))


def _codes(glyphs: Glyphs, rows: Array) -> str:
    return "".join(map(chr, glyphs.code[rows].clip(0, 0xD7FF).tolist()))


def _scores(counts: Counter[str]) -> tuple[int, Array]:
    """How many letters there are, and how like a language they are under each shift."""
    letters = np.array([counts[chr(65 + n)] + counts[chr(97 + n)] for n in range(26)])
    return int(letters.sum()), _SHIFTED @ letters / max(1, letters.sum())


def _is_prose(codes: str) -> bool:
    counts = Counter(codes)
    letters, scores = _scores(counts)
    lower = sum(count for c, count in counts.items() if "a" <= c <= "z")
    return letters >= 20 and lower > 0.5 * len(codes) and bool(scores[0] > _LANGUAGE)


def _is_rubbish(text: str) -> bool:
    counts = Counter(text)
    del counts[" "]
    total = counts.total()
    if counts[UNKNOWN] > max(_FEW, 0.3 * total) and UNKNOWN * 3 in text:
        return True
    if total <= _FEW:
        return False
    # A subset whose glyphs are numbered as they come starts at "!".
    early = [counts[c] for c in "!\"#$%&'()*+"]
    if np.count_nonzero(early) >= 9 and sum(early) > 0.35 * total:
        return True
    letters, scores = _scores(counts)
    varied = sum(c.isalpha() for c in counts) >= 14
    if letters >= 40 and varied and scores[0] < 0 and scores.max() > _LANGUAGE + 1 / letters**0.5:
        return True
    foreign = Counter({c: n for c, n in counts.items() if c > "\x7f" and c.isalpha()})
    # Another alphabet's bytes, read as Latin-1.
    accented = [n for c, n in foreign.items() if c <= "ÿ"]
    if len(accented) >= 8 and sum(accented) > 0.6 * (letters + foreign.total()):
        return True
    ideographs = [c for c in foreign if "\u3400" <= c <= "\u9fff"]
    if len(ideographs) >= 12 and sum(map(_is_rare, ideographs)) > 0.4 * len(ideographs):
        return True
    return foreign.total() > 20 and _script_changes(text) > 0.35 * foreign.total()


def _is_rare(ideograph: str) -> bool:
    chinese, japanese = ideograph.encode("gb2312", "ignore"), ideograph.encode("euc_jp", "ignore")
    return not (
        b"" < chinese < b"\xd8"
        or b"\xb0" < japanese < b"\xd0"
        or b"" < ideograph.encode("big5", "ignore") < b"\xc7"
    )


def _script_changes(text: str) -> int:
    """Between neighbouring letters beyond ASCII, where a font claims three scripts or more."""
    names = {c: unicodedata.name(c, "?").split()[0] for c in set(text) if c > "ɏ" and c.isalpha()}
    east = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH")
    scripts = {c: name for c, name in names.items() if not name.startswith((*east, "MATH", "MOD"))}
    if len(set(scripts.values())) < 4:
        return 0
    order = [scripts[c] for c in text if c in scripts]
    return sum(map(str.__ne__, order, order[1:]))
