"""The race against PaddleOCR and RapidOCR, and how OCR and LaMa share the cores."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from bench import race
from bench.inpainting import ROUTE, watermarked
from bench.ours import ModelsDir, poster, spillgate, variants, weights
from bench.peers import LAUNCHERS, Peer, environment
from spillgate.host.machine import usable_cores, visible_gpus

Pages = Annotated[Path, typer.Argument(help="A folder of pages as JPEG or PNG.", exists=True)]


def page_files(folder: Path) -> list[bytes]:
    paths = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in (".jpg", ".png")]
    if not paths:
        raise typer.BadParameter(f"{folder} has no .jpg or .png file")
    return [path.read_bytes() for path in paths]


def ocr(pages: Pages, rounds: int = 2, models_dir: ModelsDir = None) -> None:
    """OCR at the level min: four clients, then one."""
    folder, files, gpu = weights(models_dir), page_files(pages), bool(visible_gpus())
    runtime = f"onnxruntime{'-gpu' * gpu}=={version('onnxruntime')}"
    packages = {"PaddleOCR": f"paddleocr=={version('paddleocr')}", "RapidOCR": "rapidocr==3.10.0"}
    with ExitStack() as stack:
        servers: dict[str, race.Running] = {**variants(stack, "ocr", folder)}
        for name, package in packages.items():
            python, peer = environment(name.lower(), [package, runtime]), Peer()
            command = [python, LAUNCHERS / "serve_ocr.py", name.lower(), peer.port, folder]
            offline = {"PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK": "True"}
            running = peer.running([*command, "gpu" if gpu else "cpu"], "/", offline)
            servers[name] = stack.enter_context(running)
        contenders = {name: (s, poster(s, "/v1/ocr", files)) for name, s in servers.items()}
        loaded = race.race(contenders, len(files) * rounds, 4, rounds)
        alone = race.race(contenders, len(files) * rounds, 1, rounds)
    race.compare("OCR, 4 clients", loaded, race.rate, "pages/s")
    race.compare("OCR, a lone page", alone, lambda rounds: 1 / race.rate(rounds), "s")


def sharing(pages: Pages, models_dir: ModelsDir = None) -> None:
    """LaMa and OCR on one machine: the same work apart, and then at the same time."""
    files, bodies = page_files(pages), watermarked(40)
    with spillgate(["lama", "ocr"], weights(models_dir)) as ours:
        loads = {
            "LaMa": (poster(ours, ROUTE, bodies), range(len(bodies)), 6),
            "OCR": (poster(ours, "/v1/ocr", files), range(len(files)), 4),
        }
        for call, _, clients in loads.values():
            race.one_round(ours, call, range(clients), clients)
        apart = {name: race.one_round(ours, *load) for name, load in loads.items()}
        started = time.perf_counter()
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda load: race.one_round(ours, *load), loads.values()))
        together = time.perf_counter() - started
    for name, result in apart.items():
        used = result.cpu_seconds / result.seconds / usable_cores()
        print(f"{name} alone: {result.seconds:.1f} s, with the cores {used:.0%} busy")
    loss = together / sum(result.seconds for result in apart.values()) - 1
    print(f"Both at once: {together:.1f} s, {loss:+.1%} against one after the other")
