"""What the first and last characters of a line say: bullets, numbers, captions, full stops."""

import re
from typing import NamedTuple

# Word processors take their bullets from symbol fonts, which map to the private use area.
_BULLETS = "•◦▪▫‣⁃●○■◆◇♦❖►▶▸➢➤➔∙\uf06c\uf06e\uf075\uf076\uf0a7\uf0a8\uf0b7\uf0d8\uf0fc"
_HAN = "一二三四五六七八九十百"
_COUNT = r"[0-9]{1,3}|[a-zA-Z]|[ivx]{2,5}|[IVX]{2,5}"
_ITEM = re.compile(
    rf"(?P<bullet>[{_BULLETS}]\s*|[-–*∗·]\s+|[-·](?=[\u3400-\u9fff]))"
    r"|(?P<box>[☐☑☒□✓✔✗✘]\s*)"
    rf"|[(（](?P<closed>{_COUNT}|[{_HAN}]{{1,3}})(?:\)\s+|\)(?=[^\x00-\x7f])|）\s*)"
    rf"|(?P<open>{_COUNT})(?:[.)]\s+|[.)](?=[\u3000-\u9fff(（])|[．、）]\s*)"
    r"|(?P<choice>[A-H])\.(?![A-Z]\.)"
    r"|(?P<circled>[①-⑳])\s*"
)
_SECTION = re.compile(
    r"(?P<part>(?i:part|book|teil|partie) (?:\d+|[IVX]+)\b|第\w{1,4}[编篇部])"
    r"|(?P<chapter>(?i:chapter|appendix|annex|kapitel|chapitre|capítulo|глава)"
    r" (?:\d+|[IVXL]+|[A-Z])\b|第\w{1,4}章)"
    r"|(?P<section>第\w{1,4}[节節])"
    rf"|(?P<han>[{_HAN}]{{1,3}}、)|(?P<closed_han>[(（][{_HAN}]{{1,3}}[)）])"
    r"|(?P<decimal>\d{1,2}(?:\.\d{1,2})*|[A-Z](?:\.\d{1,2})+)(?:\.?\s+|[.、]?(?=[\u3400-\u9fff]))"
    r"(?=[^\W\d]|\d[A-Za-z]|[\"“‘(])"
    r"|(?P<roman>[IVX]{1,5})\.\s|(?P<letter>[A-Z])\.\s"
)
_DEPTHS = {"part": -3, "chapter": -2, "section": -1, "han": 0, "closed_han": 0.5, "roman": 0}
CAPTION = re.compile(
    r"(?i:fig(?:ure|ura)?|tab(?:le|elle|leau|la|ela)?|listing|algorithm|chart|exhibit|scheme|plate"
    r"|abb(?:ildung)?|рис(?:унок)?|таблица|图|圖|図|表)\.?\s*"
    r"(?:[A-Z]?\.?\d+(?:[.-]\d+)*[a-z]?|[IVX]+\b)(?:\s*[:：|–—-]|\.(?!\d)|\s*$|\s+[A-Z(\u3400-\u9fff])"
)
REFERENCE = re.compile(r"\[(?:\d{1,3}|[A-Z][A-Za-z+]*\d\d[a-z]?)\]\s")
NOTE_MARK = re.compile(r"(\d{1,3}(?![\d,%]|\.\d)|[*∗†‡§¶]{1,3}|[⁰¹²³⁴-⁹]{1,3}|[①-⑳])[.)]?\s*(?=\S)")
LEADER = re.compile(r"(?:[.·…] ?){4}\s*\w{1,5}$")
_FULL_STOP = re.compile(r"[.!?:。！？：؟…][\"'”’»)）\]」』]*$")


class Marker(NamedTuple):
    """What begins an item of a list."""

    family: str  # the same for the items of one list
    ordinal: str  # its number or letter, if it has one
    end: int  # where the item's own text starts

    @property
    def is_sure(self) -> bool:
        """Whether a line of prose could not start so by chance."""
        return self.family in _BULLETS or self.family == "box"


def item(text: str) -> Marker | None:
    found = _ITEM.match(text)
    if not found or found.end() == len(text):
        return None
    form = found.lastgroup or ""
    if form in ("bullet", "box"):
        return Marker(text[0] if form == "bullet" else form, "", found.end())
    count = found[form]
    series = "1" if count.isdigit() else "a" if count.islower() else "A"
    if len(count) > 1 or count in "iI":
        series = {"a": "i", "A": "I"}.get(series, series)
    return Marker(f"{form.replace('choice', 'open')} {series}", count, found.end())


def section(text: str) -> tuple[float, int] | None:
    """How deep a heading's number puts it, and where that number ends."""
    found = _SECTION.match(text)
    if not found:
        return None
    if found["decimal"]:
        return found["decimal"].count(".") + 1, found.end()
    return _DEPTHS.get(found.lastgroup or "", 0.5), found.end()


def ends_sentence(text: str) -> bool:
    return bool(_FULL_STOP.search(text[-6:]))


def key(text: str) -> str:
    """Its letters and digits, by which two readings of one text are compared."""
    return re.sub(r"[\W_]+", "", text.casefold())
