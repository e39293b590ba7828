"""PDFs written by hand, with no outside program. Places are in points from the bottom left.

    pdf(text("A title", 72, 720, size=20, font="Bold") + line(72, 710, 540, 710))

The fonts in `STANDARD` show Latin text. `Any` holds any script, as squares half an em wide, or
a whole em for CJK. Left to right is the order on the page, so reverse right-to-left text.
"""

import unicodedata
import zlib
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

STANDARD = {
    "Plain": "Helvetica",
    "Bold": "Helvetica-Bold",
    "Italic": "Helvetica-Oblique",
    "Serif": "Times-Roman",
    "Mono": "Courier",
}
_CODES = {}  # of `Any`, for each character that was ever drawn in it


def string(value):
    """A string outside a content stream, such as a field's value."""
    return f"<FEFF{value.encode('utf-16-be').hex()}>"


def shown(value, font="Plain"):
    """A string for `Tj`. In `Any`, an item of a list is one glyph, such as a ligature."""
    if font != "Any":
        return f"<{value.encode('cp1252').hex()}>"
    return "<" + "".join(f"{_CODES.setdefault(c, len(_CODES) + 1):04x}" for c in value) + ">"


def text(value, x=72, y=700, size=12, font="Plain", state="", matrix="1 0 0 1"):
    """`state` has operators such as `3 Tr` or `1 g`."""
    return f"q BT {state} /{font} {size} Tf {matrix} {x} {y} Tm {shown(value, font)} Tj ET Q\n"


def lines(values, x=72, y=700, size=12, leading=None, **options):
    step = leading or 1.2 * size
    return "".join(text(v, x, y - n * step, size, **options) for n, v in enumerate(values))


def line(x0, y0, x1, y1, width=0.5):
    return f"q {width} w {x0} {y0} m {x1} {y1} l S Q\n"


def box(x, y, width, height, grey=0.0):
    return f"q {grey} g {x} {y} {width} {height} re f Q\n"


def place(name, x, y, width, height):
    """Draws one of a page's `images`."""
    return f"q {width} 0 0 {height} {x} {y} cm /{name} Do Q\n"


@dataclass
class Sheet:
    """A page. `entries` go in its dictionary, and `resources` in that of its resources."""

    content: str = ""
    size: tuple = (612, 792)
    entries: str = ""
    resources: str = ""
    images: dict = field(default_factory=dict)  # grey or RGB arrays, or with alpha, by name
    forms: dict = field(default_factory=dict)  # (content, entries), by name
    fonts: dict = field(default_factory=dict)  # dictionaries, by name
    annotations: list = field(default_factory=list)  # what each one's dictionary holds


class Writer:
    def __init__(self):
        self.objects = []

    def add(self, body=b"null"):
        self.objects.append(body.encode("latin-1") if isinstance(body, str) else body)
        return f"{len(self.objects)} 0 R"

    def set(self, reference, body):
        self.objects[int(reference.split()[0]) - 1] = body.encode("latin-1")

    def stream(self, data, entries=""):
        data = zlib.compress(data.encode("latin-1") if isinstance(data, str) else data, 1)
        head = f"<<{entries} /Filter /FlateDecode /Length {len(data)}>> stream\n"
        return self.add(head.encode() + data + b"\nendstream")

    def image(self, pixels):
        pixels = np.atleast_3d(np.asarray(pixels, np.uint8))
        height, width, depth = pixels.shape
        entries = f"/Subtype /Image /Width {width} /Height {height} /BitsPerComponent 8"
        entries += " /ColorSpace /DeviceGray" if depth == 1 else " /ColorSpace /DeviceRGB"
        if depth == 4:
            entries += f" /SMask {self.image(pixels[..., 3])}"
        return self.stream(pixels[..., :3].tobytes(), entries)

    def any_font(self, name="Any"):
        pairs = [f"<{n:04x}> <{c.encode('utf-16-be').hex()}>" for c, n in _CODES.items()]
        table = "".join(f"1 beginbfchar {pair} endbfchar\n" for pair in pairs)
        cmap = f"begincmap 1 begincodespacerange <0000> <ffff> endcodespacerange\n{table}endcmap"
        widths = " ".join(str(_width(c)) for c in _CODES)
        inner = (
            f"<</Type /Font /Subtype /CIDFontType2 /BaseFont /{name} /W [1 [{widths}]] "
            "/CIDSystemInfo <</Registry (Adobe) /Ordering (Identity) /Supplement 0>> "
            f"/FontDescriptor <</FontName /{name} /Flags 4 /Ascent 800 /Descent -200 "
            "/FontBBox [0 -200 1000 800]>>>>"
        )
        return self.add(
            f"<</Type /Font /Subtype /Type0 /BaseFont /{name} /Encoding /Identity-H "
            f"/DescendantFonts [{inner}] /ToUnicode {self.stream(cmap)}>>"
        )

    def outline(self, entries, pages):
        """From (level, title, page index), in order. Levels start at 1."""
        root = self.add()
        children, path, bodies = {root: []}, [root], {root: ""}
        for level, title, index in entries:
            node = self.add()
            path[level:] = [node]
            children[path[-2]].append(node)
            children[node] = []
            bodies[node] = f"/Title {string(title)} /Parent {path[-2]} /Dest [{pages[index]} /Fit]"
        for parent, nodes in children.items():
            if nodes:
                bodies[parent] += f" /First {nodes[0]} /Last {nodes[-1]}"
            for node, following in pairwise(nodes):
                bodies[node] += f" /Next {following}"
        for node, body in bodies.items():
            self.set(node, f"<<{body}>>")
        return root

    def write(self, *sheets, outline=(), catalog=""):
        tree, pages, fields = self.add(), [], []
        fonts = {
            name: self.add(
                f"<</Type /Font /Subtype /Type1 /BaseFont /{base} /Encoding /WinAnsiEncoding>>"
            )
            for name, base in STANDARD.items()
        } | {"Any": self.any_font()}
        for sheet in (Sheet(s) if isinstance(s, str) else s for s in sheets):
            resources = self.add()
            drawn = {name: self.image(pixels) for name, pixels in sheet.images.items()}
            for name, (content, entries) in sheet.forms.items():
                bounds = "" if "/BBox" in entries else "/BBox [-9999 -9999 9999 9999]"
                head = f"/Subtype /Form {bounds} /Resources {resources} {entries}"
                drawn[name] = self.stream(content, head)
            named = f"/Font {_names(fonts | sheet.fonts)} /XObject {_names(drawn)}"
            self.set(resources, f"<<{named} {sheet.resources}>>")
            notes = [self.add(f"<</Type /Annot {body}>>") for body in sheet.annotations]
            fields += [n for n, b in zip(notes, sheet.annotations, strict=True) if "/Widget" in b]
            media = "/MediaBox [0 0 {} {}]".format(*sheet.size) * ("/MediaBox" not in sheet.entries)
            pages.append(
                self.add(
                    f"<</Type /Page /Parent {tree} {media} /Resources {resources} {sheet.entries} "
                    f"/Contents {self.stream(sheet.content)} /Annots [{' '.join(notes)}]>>"
                )
            )
        self.set(tree, f"<</Type /Pages /Kids [{' '.join(pages)}] /Count {len(pages)}>>")
        if outline:
            catalog += f" /Outlines {self.outline(outline, pages)}"
        if fields:
            catalog += f" /AcroForm <</Fields [{' '.join(fields)}] /DA (/Plain 12 Tf 0 g)"
            catalog += f" /DR <</Font {_names(fonts)}>>>>"
        root = self.add(f"<</Type /Catalog /Pages {tree} {catalog}>>")
        file, table = bytearray(b"%PDF-1.7\n"), ["0000000000 65535 f \n"]
        for number, body in enumerate(self.objects, 1):
            table.append(f"{len(file):010} 00000 n \n")
            file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
        end = f"trailer <</Size {len(table)} /Root {root}>>\nstartxref\n{len(file)}\n%%EOF\n"
        return bytes(file) + f"xref\n0 {len(table)}\n{''.join(table)}{end}".encode()


def pdf(*sheets, outline=(), catalog=""):
    """A page for each `Sheet`, or for each string of content."""
    return Writer().write(*sheets, outline=outline, catalog=catalog)


def _names(references):
    return "<<" + " ".join(f"/{name} {value}" for name, value in references.items()) + ">>"


def _width(glyph):
    if unicodedata.category(glyph[0]) == "Mn":
        return 0
    return 1000 if unicodedata.east_asian_width(glyph[0]) in "WF" else 500
