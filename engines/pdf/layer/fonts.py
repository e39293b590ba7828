"""A font's style, from its name, its descriptor and its own tables."""

import ctypes
import re
import struct
from dataclasses import dataclass

from pypdfium2 import raw

from engines.pdf.layer.calls import string

_ITALIC_FLAG, _BOLD_FLAG = 1 << 6, 1 << 18
_MAX_PROGRAM = 2 << 20  # bytes of an embedded font that are worth copying for two bits
_BOLD = re.compile(
    r"bold|black|heavy|demi(?!light)|-medi(?:ital)?$|[-,.](?:bd?|bi|bdit|sb|blk)(?:cn)?$|-?w[6-9]$"
    r"|^(?:cm|ec|sf|tc)(?:ss)?(?:bx|b\d|mib|bsy|sx|bi|bl|rb|xc)|^lin(?:libertine|biolinum)[to][bz]"
)
_ITALIC = re.compile(
    r"ital|obli|slant|kursiv|(?:[-,.]|bold|bd|light|regular)(?:it|i|bi)$"
    r"|^(?:cm|ec|sf)(?:bx|ss)?(?:ti|sl|mi|itt|bi|i\d|si)|^lin(?:libertine|biolinum)[to][bz]?i"
)
_MONO = re.compile(
    r"mono(?!type)|courier|consol|menlo|monaco|typewriter|code(?:pro|-|$)|nimbusmon|lettergothic"
    r"|cursor|^(?:cm|ec|sf)(?:sl|i)?tt|^t1?xb?tt"
)
_MATH = re.compile(
    r"math|^cm(?:mi|b?sy|ex)|^ms[ab]m|^eu[fsre][mbx]|^rsfs|^r?[tp]x(?:b?mi|b?sy|ex)|^stmary|^wasy"
    r"|^mt(?:mi|sy|ex|2)|^esint|^symbol|symbols?l?$|^stix(?:size|int|var|non)|^newtx.*mi|^bbm|^dsrom"
)
_ICONS = re.compile(r"dings|dingbat|awesome|icon|marvosym|opensymbol|emoji|^line\w?10|^lcircle|^xy")
# Their Latin letters are all half an em wide, but they are not code.
_CJK = re.compile(r"sim(?:sun|hei|kai|fang)|song|kaiti|ming|mincho|ms-?p?gothic|batang|gulim|dotum")


@dataclass(eq=False)
class Font:
    handle: int
    name: str  # in lower case; a Type 3 font has none
    bold: bool
    italic: bool
    mono: bool
    math: bool
    icons: bool
    cjk: bool


def read_font(handle: int) -> Font:
    font = ctypes.cast(handle, raw.FPDF_FONT)
    name = string(raw.FPDFFont_GetBaseFontName, font, encoding="latin-1")
    name = re.sub(r"^[a-z]{6}\+|-identity-[hv]$| ", "", name.lower())
    flags = max(0, raw.FPDFFont_GetFlags(font))
    style = _style_bits(font)
    return Font(
        handle,
        name,
        bold=bool(_BOLD.search(name) or flags & _BOLD_FLAG or style & 1),
        italic=bool(_ITALIC.search(name) or style & 2)
        or bool(flags & _ITALIC_FLAG and not _MATH.search(name)),
        mono=bool(_MONO.search(name)),
        math=bool(_MATH.search(name)),
        icons=bool(_ICONS.search(name)),
        cjk=bool(_CJK.search(name)),
    )


def glyph_width(font: Font, character: str) -> float:
    """In ems. Where several glyphs mean this character, it is the width of any one of them."""
    width = ctypes.c_float()
    handle = ctypes.cast(font.handle, raw.FPDF_FONT)
    raw.FPDFFont_GetGlyphWidth(handle, ord(character), 1, width)
    return width.value


def _style_bits(font: object) -> int:
    """A TrueType font's `macStyle`. Printer drivers name fonts `F1`, so this is all there is."""
    size = ctypes.c_size_t()
    if raw.FPDFFont_GetIsEmbedded(font) != 1 or not raw.FPDFFont_GetFontData(font, None, 0, size):
        return 0
    if not 0 < size.value <= _MAX_PROGRAM:
        return 0
    program = (ctypes.c_uint8 * size.value)()
    raw.FPDFFont_GetFontData(font, program, size.value, size)
    start = bytes(memoryview(program)[:512])
    if start[:4] not in (b"\0\1\0\0", b"true", b"OTTO") or (entry := start.find(b"head")) < 0:
        return 0
    try:
        (table,) = struct.unpack_from(">I", program, entry + 8)
        return int(struct.unpack_from(">H", program, table + 44)[0])
    except struct.error:
        return 0
