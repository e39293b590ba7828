"""The Markdown and HTML that a vision model writes, as plain text or made harmless."""

import html
import re

from engines.vlm.grounding import untagged
from spillgate.documents import escaping

_TABLE = re.compile(r"<table\b.*?(?:</table>|\Z)", re.DOTALL)
_CELL_BREAK = re.compile(r"</t[dh]>\s*(?=<t[dh]\b)")
_HTML_TAG = re.compile(r"</?[a-z][^<>]*(?:>|\Z)|</?\Z")
_INLINE_TAG = re.compile(r"</?(?:center|b|i|u|sub|sup)>")
_HEADING = re.compile(r"^#{1,6} +", re.MULTILINE)
_BOLD = re.compile(r"(?<![*\w])\*\*(?=[^\s*])([^*\n]+)(?<=\S)\*\*(?!\*)", re.ASCII)
_DISPLAYED = re.compile(r"\\\[((?:(?!\\\]).)*)\\\]|\$\$([^$]*)\$\$", re.DOTALL)
_FENCED = re.compile(r"^```([\w+#-]*)[ \t]*\n(.*?)(?:^```[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_LIVE = re.compile(
    r"(?P<kept></?(?:table|thead|tbody|tr|center|b|i|u|sub|sup)>|<br ?/?>|</t[dh]>"
    r"|<t[dh](?: (?:col|row)span=(?:\"\d{1,3}\"|\d{1,3}))*>)"
    r"|(?P<formula>\\\([^\n]{1,999}?\\\)|\\\[[^\n]{1,999}?\\\]|\$\$[^$]{1,999}\$\$)"
    r"|(?P<tag><(?:table|tr|t[dh]) [^<>]*>)|<|\](?=[(:])|`{3,}|~{3,}"
)


def harmless(markdown: str) -> str:
    """With no link, image or HTML but bare tables and type: a page can dictate what is written."""
    pieces = _FENCED.split(markdown)
    written = [_disarmed(pieces[0])]
    for language, code, prose in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        fence = escaping.fence(code, 3)
        written += [f"{fence}{language}\n{code.rstrip()}\n{fence}", _disarmed(prose)]
    return "\n\n".join(filter(None, (piece.strip("\n") for piece in written)))


def _disarmed(markdown: str) -> str:
    def disarm(found: re.Match[str]) -> str:
        text = found[0]
        if found["kept"]:
            return text
        if found["formula"] and not re.search("</t[dh]>", text):
            return re.sub(r"\](?=[(:])|~(?=~)|`(?=`)", r"\g<0> ", text.replace("<", r"\lt "))
        if found["formula"]:
            return text[0] + _LIVE.sub(disarm, text[1:])
        if found["tag"]:
            spans = re.findall(r"\b((?:col|row)span)=[\"']?([0-9]{1,3})", text)
            return text.split()[0] + "".join(f' {name}="{n}"' for name, n in spans) + ">"
        return {"<": "&lt;", "]": "]\\"}.get(text) or "".join(f"\\{mark}" for mark in text)

    text = re.sub(r"\](?=[(:])", r"]\\", _LIVE.sub(disarm, markdown))
    return text + "</table>" * (text.count("<table") - text.count("</table>"))


def plain(markdown: str) -> str:
    """A table becomes a line for each row, with tabs between its cells."""
    text = _BOLD.sub(r"\1", _HEADING.sub("", markdown))
    text = _TABLE.sub(lambda table: _rows(table[0]), _INLINE_TAG.sub("", text))
    return untagged(text.replace("<br>", "\n")).strip()


def latex(markdown: str) -> str:
    """A displayed formula, less its delimiters."""
    found = _DISPLAYED.fullmatch(markdown)
    return (found[1] or found[2] or "").strip() if found else markdown


def _rows(table: str) -> str:
    rows = _CELL_BREAK.sub("\t", table.replace("<br>", " ")).split("</tr>")
    return "\n".join(html.unescape(_HTML_TAG.sub("", row)).strip(" \n") for row in rows).strip("\n")
