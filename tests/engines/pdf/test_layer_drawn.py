"""What browsers and LaTeX draw in roundabout ways: bullets, shadows, gradients and listings."""

import numpy as np
import pytest

from engines.pdf.layer.characters import spell
from tests.engines.pdf.test_layer import BODY, layer_of, texts
from tests.pdfs import Sheet, Writer, box, text

CLEAR = "/ExtGState <</Clear <</ca 0>>>>"
# Helvetica's, in ems.
WIDTHS = dict.fromkeys("onegabhu01", 0.556) | dict.fromkeys("cs", 0.5)
WIDTHS |= dict.fromkeys("li", 0.222) | dict.fromkeys(".,;ft", 0.278) | dict.fromkeys("()r", 0.333)


def disc(x, y, radius=2, paint="f"):
    turns = np.linspace(0, 2 * np.pi, 13)
    points = [f"{x + radius * np.cos(t):.3f} {y + radius * np.sin(t):.3f}" for t in turns]
    curves = (" ".join(points[n : n + 3]) + " c" for n in range(1, 13, 3))
    return f"{points[0]} m {' '.join(curves)} {paint}\n"


@pytest.mark.parametrize(
    ("mark", "expected"),
    [
        (disc(61, 704), "• Body"),
        (disc(61, 704, paint="S"), "• Body"),
        (box(59, 702, 4, 4), "• Body"),
        (box(58, 700, 8, 8), "Body"),  # a legend's swatch
        (box(59, 702, 4, 4, grey=1), "Body"),
        (disc(20, 704), "Body"),
        (disc(110, 704), "Body"),
    ],
)
def test_a_small_shape_before_a_line_is_its_bullet(mark, expected):
    assert texts(mark + BODY) == [expected]


@pytest.mark.parametrize("state", ["/Clear gs", "3 Tr", "1 g"])
@pytest.mark.parametrize("copies", [1, 2])
def test_text_is_kept_though_a_hidden_copy_was_drawn_first(state, copies):
    content = text("Shadowed", 73, 699, state=state) * copies + text("Shadowed")
    assert texts(Sheet(text("Body", y=720) + content, resources=CLEAR)) == ["Body", "Shadowed"]


def test_letters_painted_through_a_mask_are_unread():
    mask = "/Group <</S /Transparency /CS /DeviceGray>>"
    content = "q /Masked gs " + box(60, 590, 200, 40, grey=0.3) + "Q "
    content += text("Painted", y=600, size=24, state="/Clear gs")
    content += text("Hidden", y=500, size=24, state="/Clear gs")
    forms = {"Mask": (text("Painted", y=600, size=24, state="1 g"), mask)}

    def sheet(reference):
        masked = f"/Masked <</SMask <</S /Luminosity /G {reference}>>>>"
        states = f"/ExtGState <</Clear <</ca 0>> {masked}>>"
        return Sheet(BODY + content, resources=states, forms=forms)

    writer = Writer()
    writer.write(sheet("null"))
    number = next(n for n, body in enumerate(writer.objects, 1) if b"/Subtype /Form" in body)
    layer = layer_of(sheet(f"{number} 0 R"))
    ((left, top, right, bottom),) = layer.unread
    assert [run.text for run in layer.runs] == ["Body"]
    assert left < 73 and right > 150 and 160 < top < 175 and 192 < bottom < 210


def listed(tokens, y, pitch=6.0):
    """As LaTeX's listings set a line in ten points."""
    content, column = "", 0
    for token in tokens:
        glue = (pitch * len(token) - 10 * sum(WIDTHS.get(c, 0) for c in token)) / (len(token) + 1)
        x = 72 + pitch * column + glue
        for c in token.strip():
            content += text(c, round(x, 3), y, 10)
            x += 10 * WIDTHS[c] + glue
        column += len(token)
    return content


def test_a_listing_in_a_proportional_font_has_only_its_own_spaces():
    code = [["console", ".", "log", "(", "a", ",", " ", "0", ");"], ["  ", "return", " ", "i", ";"]]
    content = text("it is a line", y=720, size=10) + listed(code[0], 700) + listed(code[1], 688)
    assert texts(content) == ["it is a line", "console.log(a, 0);", "return i;"]
    monospaced = {run.text for run in layer_of(content).runs if all(w.mono for w in run.words)}
    assert monospaced == {"console.log(a, 0);", "return i;"}


def test_private_codes_are_calligraphic_capitals_only_in_stix():
    assert spell("\ue23b", "stixmathcalligraphy-regular", True) == "𝒪"
    assert spell("\ue23b", "icons", True) == "\ufffd"
