"""The languages that a reading may ask for, by PaddleOCR's codes and the usual ISO ones."""

import re

GENERAL = "general"  # Chinese, Japanese and the Latin alphabet, which one recogniser reads

# Languages that share a recogniser, under the prefix of its name.
_FAMILIES = {
    GENERAL: "ch chinese_cht japan en af az bs ca cs cy da de es et eu fi fr french ga german gl "
    "hr hu id is it ku la lb lt lv mi ms mt nl no oc pl pt qu rm ro rs_latin sk sl sq sv sw tl tr "
    "uz vi",
    "latin": "pi",
    "eslav": "be ru uk",
    "cyrillic": "abq ady ava ba bg bua che cv dar inh kaa kbd kk kv ky lbe lez mhr mk mn mo os "
    "rs_cyrillic sah tab tg tt tyv udm xal",
    "arabic": "ar bal fa ps sd ug ur",
    "devanagari": "ang bgc bh bho gom hi mah mai mr ne new sa sck",
    **{code: code for code in ("el", "ka", "korean", "ta", "te", "th")},
}
FAMILY = {code: family for family, codes in _FAMILIES.items() for code in codes.split()}

# ISO 639 codes and BCP 47 tags for which PaddleOCR has a code of its own.
ALIASES = {
    **dict.fromkeys(["zh", "zh_hans"], "ch"),
    **dict.fromkeys(["zh_hant", "zh_hk", "zh_mo", "zh_tw"], "chinese_cht"),
    **dict.fromkeys(["sr", "sr_cyrl"], "rs_cyrillic"),
    **dict.fromkeys(["nb", "nn"], "no"),
    "av": "ava",
    "ce": "che",
    "fil": "tl",
    "ja": "japan",
    "ko": "korean",
    "sr_latn": "rs_latin",
}
_REGION = re.compile(r"_([a-z]{2}|\d{3})$")


def language_code(given: object) -> str:
    """PaddleOCR's code for a language such as `ru`, `ko` or `pt-BR`; or `ValueError`."""
    tag = given.strip().lower().replace("-", "_") if isinstance(given, str) else ""
    for name in (tag, _REGION.sub("", tag)):
        if (code := ALIASES.get(name, name)) in FAMILY:
            return code
    codes = ", ".join(sorted([*FAMILY, *(tag.replace("_", "-") for tag in ALIASES)]))
    raise ValueError(f"unknown language {repr(given)[:40]}; the codes are {codes}")
