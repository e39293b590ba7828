"""Whether a hyphen at a line's end belongs to its word, or was made by the break."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from spillgate.documents.rows import Row

SOFT = "\u00ad\ufffe\x02"
HYPHENS = "-‐" + SOFT
_WORD = re.compile(r"[^\W\d_]+(?:[-‐][^\W\d_]+)*")
_NUMBERS = re.compile(
    "one|two|three|four|five|six|seven|eight|nine|ten|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
)
_SECONDS = re.compile(
    "based|known|specific|related|oriented|driven|level|term|scale|quality|dimensional|free"
    "|dependent|friendly|aware|defined|purpose|half|thirds?|quarters?|fourths?|fifths?"
)
_FIRSTS = re.compile("self|well|half|cross|high|low|non|long|short|real|full|ill|open|large")
# These are written solid with the other half, even though each may be a word.
_PREFIXES = re.compile(
    "with|there|where|here|some|any|every|how|what|which|when|who|over|under|out|for|fore|can|not"
    "|the|them|him|her|your|our|its|per|pro|con|com|pre|inter|sub|super|counter|after|never|other"
    "|further|more|through|mean|data|frame|net|work|back|down|off|life|key|gate|base|bench|how"
)
_SUFFIXES = re.compile(
    "(?:able|ably|age|al|ance|ant|ed|en|ence|ent|er|est|fore|ful|hood|ic|ing|ion|ish|ism|ist|ity"
    "|ive|less|like|ly|man|men|ment|ness|out|over|ship|sion|some|teen|th|tion|ty|ward|way|wise)s?"
)


class Vocabulary:
    """A document's own words, which settle most cases."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows

    @cached_property
    def _words(self) -> Counter[str]:
        text = "\n".join(row.text for row in self._rows).lower()
        unbroken = Counter(re.sub(f"[{HYPHENS}]\n", "\0", text).split())
        words: Counter[str] = Counter()
        for token, count in unbroken.items():
            for word in () if "\0" in token else _WORD.findall(token):
                words[word.replace("‐", "-")] += count
        return words

    @cached_property
    def _never_breaks_words(self) -> bool:
        """Browsers and word processors seldom do, and their margin is ragged."""
        full = [row for row in self._rows if row.full]
        broken = sum(row.text[-1] in HYPHENS for row in full)
        ragged = 2 * sum(row.flush for row in full) < len(full)
        return ragged and 12 * broken < len(full) and all(row.exact for row in full)

    def joint(self, before: str, after: str) -> str:
        """What takes the place of the hyphen that ends `before`."""
        hyphen, token = before[-1], before[-200:-1].rpartition(" ")[2]
        left, right = _WORD.findall(token), _WORD.match(after)
        if hyphen in SOFT:
            return ""
        if not token or token[-1] == "-":
            return hyphen + " " * (not token)
        if not (left and right and token[-1].isalpha()) or re.search("://|@|=", token):
            return hyphen
        if right[0][0].isupper() and not (token.isupper() and right[0].isupper()):
            return hyphen
        whole, rest = left[-1].lower(), right[0].lower()
        solid, hyphenated = self._words[whole + rest], self._words[f"{whole}-{rest}"]
        if solid or hyphenated:
            return hyphen * (hyphenated > solid)
        if rest in ("and", "or", "und", "oder") and re.match(r"\w+ \w+-|und |oder ", after):
            return f"{hyphen} "
        return hyphen * self._is_compound(whole, rest)

    def _is_compound(self, whole: str, rest: str) -> bool:
        first, second, words = whole.rpartition("-")[2], rest.partition("-")[0], self._words
        if words[first + second] or _SUFFIXES.fullmatch(second):
            return False
        if len(first) == 1 or _SECONDS.fullmatch(second):
            return not _PREFIXES.fullmatch(first) and first not in ("be", "un", "in", "re", "pre")
        if _NUMBERS.fullmatch(first) and _NUMBERS.fullmatch(second):
            return True
        if "-" in whole + rest:
            return bool(words[first] and (words[second] or "-" in whole)) or len(first) > 4
        if _FIRSTS.fullmatch(first):
            return len(second) > 3 and not re.fullmatch("light.*|sense|ist.*|iz.*|is[ea].*", second)
        if not words["the"] or _PREFIXES.fullmatch(first) or min(len(first), len(second)) < 3:
            return False
        known = bool(words[first]) + bool(words[second])
        return known == 2 or (len(first) > 3 and self._never_breaks_words)
