"""How time and memory grow at ten times the usual pixels, pages, mask regions and clients.

The fill is OpenCV's and the reader does nothing, so this is the cost of everything around a
model.
"""

import json
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench import race
from bench.inpainting import ROUTE, watermarked
from bench.ours import poster, spillgate
from tests.pictures import boxes, document, inpaint_body, photo, saved
from tests.scripted import Stage
from tests.server import Server

Load = tuple[str, list[bytes], int, int]  # the route, its bodies, the requests and the clients


def _regions(count: int) -> list[bytes]:
    spots = [(60 + n % 10 * 380, 60 + n // 10 * 210, 40, 20) for n in range(count)]
    image = saved(photo(3840, 2160), "JPEG", quality=90)
    return [json.dumps(inpaint_body(image, boxes(3840, 2160, *spots))).encode()]


def _cases() -> Iterator[tuple[str, Load]]:
    for width, height in ((1920, 1080), (6072, 3415)):
        yield f"{width * height / 1e6:.0f} megapixels", (ROUTE, watermarked(2, width, height), 6, 1)
    for pages in (30, 300):
        pdf = document([7] * pages, size=(1654, 2339))
        yield f"{pages} pages, {len(pdf) / 2**20:.0f} MB", ("/v1/ocr", [pdf], 1, 1)
    for regions in (10, 100):
        yield f"{regions} mask regions", (ROUTE, _regions(regions), 6, 1)
    for clients in (6, 60):
        yield f"{clients} clients", (ROUTE, watermarked(12), 240, clients)


def _held_mb(server: Server, processes: list[psutil.Process]) -> float:
    """Private memory, and the segments."""
    private = sum((info := p.memory_info()).rss - info.shared for p in processes)
    return (private + server.stats()["shm"]["bytes"]) / 2**20


def growth() -> None:
    """Time and memory at the usual size, and at ten times that."""
    print("| load | seconds a request | MB above idle |\n| --- | --- | --- |")
    for name, (route, bodies, requests, clients) in _cases():
        with tempfile.TemporaryDirectory() as folder:
            model = "cv2" if route == ROUTE else "ocr"
            with spillgate([model], pools={"ocr": Stage(Path(folder)).reader()}) as ours:
                print(f"| {name} | {measure(ours, route, bodies, requests, clients)} |")


def measure(ours: Server, route: str, bodies: list[bytes], requests: int, clients: int) -> str:
    processes, done = ours.processes(), threading.Event()
    samples = [_held_mb(ours, processes)]

    def sample() -> None:
        while not done.wait(0.05):
            samples.append(_held_mb(ours, processes))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        result = race.one_round(ours, poster(ours, route, bodies), range(requests), clients)
    finally:
        done.set()
        sampler.join()
    return f"{result.seconds / requests:.3f} | {max(samples) - samples[0]:.0f}"
