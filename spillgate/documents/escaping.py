"""Recognised text as Markdown that shows that text, and does nothing else."""

import re
from urllib.parse import quote

_INLINE = re.compile(r"[\\`*_\[\]$|~&<>]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_OPENS_A_BLOCK = re.compile(r"^(?:(?=[#+=-]|:-)|[0-9]+(?=[.)](?:[ \t]|$)))")
_NEW_LINE = re.compile(r"\r\n?|\n")
_LATEX_OPENS_A_BLOCK = re.compile(r"(?:[-+*]|#+|[0-9]+[.)])(?: |$)|[-=_* ]+$")
_IN_LATEX = {"<": r"\lt ", ">": r"\gt ", "`": r"\backprime ", "$": r"\$"}
_SCHEMES = re.compile(r"(?:https?|ftp)://|mailto:|tel:", re.IGNORECASE)


def inline(text: str) -> str:
    return _INLINE.sub(lambda found: _ENTITIES.get(found[0]) or f"\\{found[0]}", text)


def at_line_start(markdown: str) -> str:
    """The same, so that it begins no heading, list or rule."""
    return _OPENS_A_BLOCK.sub(r"\g<0>\\", markdown)


def lines(text: str) -> str:
    """Any text, line for line. The web page's exports.js must give the same."""
    return "\n".join(at_line_start(inline(line.strip(" \t"))) for line in _NEW_LINE.split(text))


def latex(formula: str) -> str:
    """The same formula, in a form that a reader without mathematics takes for no tag or link."""
    safe = re.sub(r"\\[\\$]|[<>`$]", lambda found: _IN_LATEX.get(found[0], found[0]), formula)
    safe = " ".join(re.sub(r"\](?=[(:])|~(?=~)", r"\g<0> ", safe).split())
    return safe + "{}" * ((len(safe) - len(safe.rstrip("\\"))) % 2)


def displayed(formula: str) -> str:
    safe = latex(formula)
    return f"$$\n{'{}' * bool(_LATEX_OPENS_A_BLOCK.match(safe))}{safe}\n$$"


def fence(code: str, least: int) -> str:
    """More backticks than the code has in a row."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])


def address(link: str) -> str:
    """A link's target, or nothing if following it could run a program or open a local file."""
    return quote(link, "%/:?#@!&'*+,;=", errors="replace") if _SCHEMES.match(link) else ""
