"""The races against IOPaint."""

import json
import random
from contextlib import ExitStack

from bench import race
from bench.ours import ModelsDir, poster, spillgate, variants, weights
from bench.peers.iopaint import iopaint
from spillgate.host.machine import visible_gpus
from tests.pictures import boxes, inpaint_body, photo, saved

ROUTE = "/api/v1/inpaint"
CLIENTS = 6


def watermarked(count: int, width: int = 1920, height: int = 1080) -> list[bytes]:
    """JPEGs, each with one rectangle of 120 to 420 by 40 to 140 pixels, somewhere, to remove."""
    rng = random.Random(0)
    photos = [
        saved(photo(width, height, seed), "JPEG", quality=90) for seed in range(min(count, 12))
    ]
    bodies = []
    for index in range(count):
        w, h = rng.randint(120, 420), rng.randint(40, 140)
        mask = boxes(width, height, (rng.randint(0, width - w), rng.randint(0, height - h), w, h))
        bodies.append(json.dumps(inpaint_body(photos[index % len(photos)], mask)).encode())
    return bodies


def _device() -> str:
    return "cuda" if visible_gpus() else "cpu"


def lama(requests: int = 200, rounds: int = 4, models_dir: ModelsDir = None) -> None:
    """LaMa on 1080p JPEGs with watermark-sized masks, six clients."""
    folder, bodies = weights(models_dir), watermarked(requests + race.WARM_UPS)
    with ExitStack() as stack:
        peer = stack.enter_context(iopaint("lama", folder / "big-lama.pt", _device()))
        servers = {**variants(stack, "lama", folder), "IOPaint": peer}
        contenders = {name: (s, poster(s, ROUTE, bodies)) for name, s in servers.items()}
        results = race.race(contenders, requests, CLIENTS, rounds)
    race.compare("LaMa, 6 clients, median", results, race.median, "s")
    race.compare("LaMa, 6 clients, 99th percentile", results, race.p99, "s")
    race.compare("LaMa, 6 clients, throughput", results, race.rate, "requests/s")


def lone(rounds: int = 4, models_dir: ModelsDir = None) -> None:
    """LaMa on a whole picture, one client."""
    folder = weights(models_dir)
    for side, each in ((512, 3), (1024, 1)):
        mask = boxes(side, side, (side // 4, side // 4, side // 2, side // 2))
        body = json.dumps(inpaint_body(photo(side, side), mask, hd_strategy="Original")).encode()
        with (
            spillgate(["lama"], folder) as ours,
            iopaint("lama", folder / "big-lama.pt", _device()) as peer,
        ):
            servers = {"Spillgate": ours, "IOPaint": peer}
            contenders = {name: (s, poster(s, ROUTE, [body])) for name, s in servers.items()}
            results = race.race(contenders, each * rounds, 1, rounds)
            peaks = {"Spillgate": max(race.peak_mb(e["pid"]) for e in ours.engines("lama"))}
            peaks["IOPaint"] = race.peak_mb(peer.process.pid)
        race.compare(f"LaMa, 1 client, {side}×{side}", results, race.median, "s")
        race.report(
            f"An engine's peak memory at {side}×{side}",
            peaks,
            {n: [v] for n, v in peaks.items()},
            "MB",
        )


def cv2(requests: int = 200, rounds: int = 4) -> None:
    """The same pictures with OpenCV's fill, which shows the cost of serving."""
    bodies = watermarked(requests + race.WARM_UPS)
    with spillgate(["cv2"]) as ours, iopaint("cv2") as peer:
        servers = {"Spillgate": ours, "IOPaint": peer}
        contenders = {name: (s, poster(s, ROUTE, bodies)) for name, s in servers.items()}
        results = race.race(contenders, requests, CLIENTS, rounds)
    race.compare("cv2, 6 clients, CPU a request", results, race.cpu_each, "ms", 1000)


def batches(requests: int = 60, models_dir: ModelsDir = None) -> None:
    """The batch sizes that form on one engine, with and without widened crops."""
    pools = {"lama": {"engines": 1, "max_batch": 8, "max_batch_cost": 4, "batch_delay_us": 2000}}
    bodies = watermarked(requests)
    for widen in (False, True):
        with spillgate(
            ["lama"], weights(models_dir), pools=pools, inpaint={"widen_crops": widen}
        ) as ours:
            race.one_round(ours, poster(ours, ROUTE, bodies), range(requests), CLIENTS)
            print(f"widen_crops = {widen}: batches by size {ours.model('lama')['batch_sizes']}")
