"""LaTeX for the characters of formulas."""

import re
import unicodedata
from collections.abc import Iterable


def _commands(pairs: str) -> dict[str, str]:
    return {pair[0]: f"\\{pair[1:]}" for pair in pairs.split()}


RELATIONS = {sign: sign for sign in "=<>"} | _commands(
    "≤le ≥ge ⩽le ⩾ge ≠ne ≈approx ≡equiv ∼sim ≃simeq ≅cong ∝propto ≪ll ≫gg ≺prec ≻succ ⪯preceq "
    "⪰succeq ∈in ∉notin ∋ni ⊂subset ⊃supset ⊆subseteq ⊇supseteq →to ←leftarrow ↔leftrightarrow "
    "⇒Rightarrow ⇐Leftarrow ⇔Leftrightarrow ↦mapsto ⊥perp ⊢vdash ≲lesssim ≳gtrsim ≜triangleq"
)
OPERATORS = {"+": "+", "−": "-", "∗": "*", "/": "/"} | _commands(
    "±pm ∓mp ×times ÷div ·cdot ⋅cdot ∘circ ◦circ ∪cup ∩cap ∧wedge ∨vee ⊕oplus ⊗otimes ⊙odot "
    "∖setminus \\backslash ⋆star"
)
LARGE = _commands("∑sum ∏prod ∐coprod ∫int ∬iint ∭iiint ∮oint ⋃bigcup ⋂bigcap ⨁bigoplus ⨂bigotimes")
OPENING, CLOSING = "([{⟨⌊⌈", ")]}⟩⌋⌉"
ACCENTS = _commands("ˆhat ¯bar ˉbar ˜tilde ˙dot ¨ddot ˇcheck")  # set before their letter
COMBINING = _commands("\u0302hat \u0304bar \u0303tilde \u0307dot \u0308ddot \u030ccheck \u20d7vec")
WITH_LIMITS = {"lim", "max", "min", "sup", "inf"}
FUNCTIONS = WITH_LIMITS | {
    *("sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "arcsin", "arccos"),
    *("arctan", "log", "ln", "lg", "exp", "det", "dim", "ker", "deg", "gcd", "arg", "Pr"),
}
_SYMBOLS = (
    RELATIONS
    | OPERATORS
    | LARGE
    | {"′": "'", "″": "''", "∣": "|", "–": "-", "ο": "o", "°": "^{\\circ}"}
    | _commands(
        "αalpha βbeta γgamma δdelta ϵepsilon εvarepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa "
        "λlambda μmu µmu νnu ξxi πpi ϖvarpi ρrho ϱvarrho σsigma ςvarsigma τtau υupsilon ϕphi "
        "φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ∆Delta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon "
        "ΦPhi ΨPsi ΩOmega \u2126Omega ∞infty ∂partial ∇nabla ∀forall ∃exists ¬neg ∅emptyset ℓell "
        "ℏhbar ⊤top †dagger …ldots ⋯cdots ∠angle △triangle ⟨langle ⟩rangle ⌊lfloor ⌋rfloor "
        "⌈lceil ⌉rceil ∥| ‖| {{ }} %% ## && __"
    )
)
SCRIPTS = {
    "super": str.maketrans("0123456789+-−()nmxik", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾ⁿᵐˣⁱᵏ"),
    "sub": str.maketrans("0123456789+-−()nmxikj", "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎ₙₘₓᵢₖⱼ"),
}
_COMMAND = re.compile(r"\\[A-Za-z]+$")
_ALPHABETS = {"DOUBLE-STRUCK": "mathbb", "SCRIPT": "mathcal", "FRAKTUR": "mathfrak"}


def symbol(character: str) -> str | None:
    """None if it has no sure meaning."""
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii():
        return character if character.isalnum() or character in "()[]|,.;:!?'*-" else None
    if not unicodedata.decomposition(character).startswith("<font>"):
        return None
    name, plain = unicodedata.name(character), symbol(unicodedata.normalize("NFKC", character))
    bold = "boldsymbol" if "BOLD" in name else None
    alphabet = next((command for key, command in _ALPHABETS.items() if key in name), bold)
    return f"\\{alphabet}{{{plain}}}" if plain and alphabet else plain


def joined(parts: Iterable[str]) -> str:
    written = ""
    for part in parts:
        written += f" {part}" if part[:1].isalnum() and _COMMAND.search(written[-20:]) else part
    return written
