"""From the codes that a font gives, to the characters that a reader would type."""

import re
import unicodedata
from functools import cache, lru_cache

UNKNOWN = "\ufffd"
BULLETS = "•◦▪▫■□●○◆◇❖➢➔►▶‣⁃·∙✓✔✗☐☑☒★*–—-"
CJK = re.compile("[\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\uff00-\uff60\U00020000-\U0003ffff]")
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
ACCENTS = dict(
    zip(
        "`´ˆ^˜~¯ˉ˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030a\u030b\u030c"
        "\u0327\u0328",
        strict=True,
    )
)

# Ligatures, Kangxi radicals, compatibility ideographs, and vertical and Arabic presentation forms.
_FOLDED = re.compile("[\u2e9f\u2ef3-\u2fdf\uf900-\ufdff\ufe70-\ufefc\U0002f800-\U0002fa1f]")
_SUBSTITUTES = str.maketrans(
    # Radicals that fonts draw with an ideograph's glyph, and that Unicode does not fold.
    "⺁⺇⺍⺎⺏⺐⺒⺓⺔⺛⺞⺠⺢⺩⺫⺭⺯⺼⻁⻂⻄⻅⻆⻈⻉⻋⻍⻐⻑⻒⻓⻔⻖⻘⻙⻚⻛⻜⻝⻠⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻱⻲"
    "︐︑︒︓︔︕︖︙︱︵︶︷︸︹︺︻︼︽︾︿﹀﹁﹂﹃﹄\u2010\u2011",
    "厂几小兀尣尢巳幺彑旡歺民氺王罒礻糹月虎衤西见角讠贝车辶钅長镸长门阝青韦页风飞食饣马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀"
    "，、。：；！？…—（）｛｝〔〕【】《》〈〉「」『』--",
    "\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2061\u2062\u2063\u2066\u2067\u2068"
    "\u2069\ufeff",
)


def _table(*stretches: tuple[int, str]) -> dict[int, str]:
    return {code: c for start, text in stretches for code, c in enumerate(text, start)}


_SYMBOL = _table(
    (0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾"),
    (0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"),
    (0xA1, "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…|—↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑"),
    (0xF1, "⟩∫"),
)
_WINGDINGS = _table(
    (0x28, "☎"), (0x2A, "✉"), (0x4A, "☺"), (0x6C, "●○■□□□□◆◆◆❖◆"), (0x9E, "·•▪○"), (0xA7, "▪☐"),
    (0xAB, "★"), (0xD8, "➢"), (0xDF, "←→↑↓"), (0xE8, "➔"), (0xF0, "⇨"), (0xFB, "✗✓☒☑"),
)  # fmt: skip
# TeX's fonts often come with no table, but their codes are fixed.
_TEX_LARGE = _table(
    (0x00, "()[]⌊⌋⌈⌉{}⟨⟩|‖/\\()()[]⌊⌋⌈⌉{}⟨⟩/\\()[]⌊⌋⌈⌉{}⟨⟩/\\/\\"),
    (0x44, "⟨⟩⊔⊔∮∮⊙⊙⊕⊕⊗⊗∑∏∫⋃⋂⊎⋀⋁∑∏∫⋃⋂⊎⋀⋁∐∐ˆˆˆ˜˜˜[]⌊⌋⌈⌉{}√√√√√"),
)
_TEX_SYMBOLS = _table((0x30, "′∞∈∋△▽\u0338"), (0x62, "⌊⌋⌈⌉{}⟨⟩|‖"))
# STIX keeps its calligraphic capitals among the private codes.
_STIX = _table((0xE22D, "𝒜ℬ𝒞𝒟ℰℱ𝒢ℋℐ𝒥𝒦ℒℳ𝒩𝒪𝒫𝒬ℛ𝒮𝒯𝒰𝒱𝒲𝒳𝒴𝒵"))
_TEX_LIGATURES = ("ff", "fi", "fl", "ffi", "ffl")
_TEX_TEXT = (
    dict(enumerate(_TEX_LIGATURES, 0x0B))
    | dict(enumerate(_TEX_LIGATURES, 0x1B))
    | _table((0x10, "“”"), (0x15, "–—"), (0x88, "•"))
)
_TEX_OLD_TEXT = _TEX_TEXT | _table((0x10, "ıȷ`´ˇ˘¯˚¸ß"), (0x22, "”"), (0x5C, "“"), (0x7B, "–—˝˜¨"))


@lru_cache(1 << 14)
def spell(text: str, font: str, mapped: bool) -> str:
    """A glyph's text, with `UNKNOWN` for what has no meaning. Unless `mapped`, it is a code."""
    code = ord(text[0])
    if len(text) > 1:
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    elif code in _STIX and font.startswith(("stix", "xits")):
        return _STIX[code]
    elif code < 0x100 or 0xF000 <= code < 0xF100:
        private, code = code >= 0xF000, code & 0xFF
        if "wingdings" in font or "webdings" in font:
            return " " if code == 0x20 else _WINGDINGS.get(code, "•")
        if private and code in (0x76, 0xA7, 0xA8, 0xD8, 0xFC) and "symbol" not in font:
            return _WINGDINGS[code]
        if (private and code == 0xB7) or ("symbol" in font and (private or not mapped)):
            return _SYMBOL.get(code, UNKNOWN)
        if not mapped and re.match(r"cmex|lmmathext|[tp]xex", font):
            return _TEX_LARGE.get(code, UNKNOWN)
        if not mapped and re.match(r"cmb?sy|lmmathsym", font):
            return _TEX_SYMBOLS.get(code, UNKNOWN)
    if not mapped:
        return UNKNOWN
    text = _FOLDED.sub(lambda c: unicodedata.normalize("NFKC", c[0]).strip(), text)
    return "".join(map(_legible, text.translate(_SUBSTITUTES)))


def spell_as_tex(codes: str) -> list[str]:
    """Unmapped codes as ASCII, with the ligatures, quotes and dashes where TeX has them."""
    old = sum(map(codes.count, "\x0b\x0c\x0d\x0e{|")) > sum(map(codes.count, "\x1b\x1c\x1d\x1e"))
    table = _TEX_OLD_TEXT if old else _TEX_TEXT
    return [table.get(ord(c), c if " " <= c <= "~" or "À" <= c <= "ÿ" else UNKNOWN) for c in codes]


def in_logical_order(text: str) -> str:
    """The letters of a right-to-left ligature, such as lam-alef, as pdfium gives them.

    It reverses those that the font spelled out, but not those of a presentation form.
    """
    forms = _ligatures()
    if unicodedata.combining(text[-1]) and not unicodedata.combining(text[0]):
        return text
    return text if text in forms and text[::-1] not in forms else text[::-1]


def with_mark(base: str, mark: str) -> str:
    return unicodedata.normalize("NFC", {"ı": "i", "ȷ": "j"}.get(base, base) + mark)


@cache
def _ligatures() -> frozenset[str]:
    return frozenset(unicodedata.normalize("NFKC", chr(c)) for c in range(0xFB1D, 0xFEFD))


def _legible(character: str) -> str:
    if character in "\t\r\n" or unicodedata.category(character)[0] == "Z":
        return " "
    unknown = unicodedata.category(character) in ("Cc", "Co", "Cs")
    # Emoji may be newer than Python's tables.
    unassigned = unicodedata.category(character) == "Cn" and character <= "\uffff"
    return UNKNOWN if unknown or unassigned else character
