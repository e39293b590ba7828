"""A release's stacks, and the files that are sent to them. `record.py` uses these too."""

import io
import tomllib

from PIL import Image

from tests.server import Server


def server_for(data, folder, reader_options=None, **more):
    """An unstarted server with the settings in `data`. Its readers share `folder/journal`."""
    settings = tomllib.loads((data / "spillgate.toml").read_text()) | more
    for pool in settings["pools"].values():
        if "class" in pool:
            pool["class"] = str(data / pool["class"])
        if pool.get("class", "").endswith(":Reader"):
            pool["options"] = {"journal": folder / "journal", **(reader_options or {})}
    return Server(folder, settings)


def greys_read(server):
    journal = server.folder / "journal"
    return [int(line) for line in journal.read_text().split()]


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def picture(grey):
    file = io.BytesIO()
    Image.new("RGB", (12, 8), (grey,) * 3).save(file, "PNG")
    return file.getvalue()


def pdf(*greys):
    """A page of each grey."""
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(greys)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(greys)}>>"]
    for n, grey in enumerate(greys):
        paint = f"{grey / 255:.4f} g 0 0 18 18 re f"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 18 18]/Contents {4 + 2 * n} 0 R>>")
        objects.append(f"<</Length {len(paint)}>>stream\n{paint}\nendstream")
    body, size = "%PDF-1.4\n", len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer<</Size {size}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + trailer).encode()
