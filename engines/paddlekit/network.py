"""PaddleOCR's networks, each loaded once, and so that several threads may call it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from engines.model import Unavailable
from engines.paddlekit.runtime import (
    cap_paddle,
    engine_config,
    import_paddleocr,
    paddle_device,
    replaced,
    strict_sessions,
)
from engines.paddlekit.weights import Weights
from spillgate.result import Array


class Network:
    """`kind` names one of PaddleOCR's classes, such as "TextDetection", or is None for paddlex's
    own predictor. `settings` go to its constructor, and `claim_mb` caps its runtime on a GPU.

    An ONNX Runtime session is re-entrant, and the steps around it keep no state, so threads
    share one. A Paddle predictor is not, so each thread that needs one gets a copy.
    """

    def __init__(
        self,
        kind: str | None,
        weights: Weights,
        device: str,
        claim_mb: int | None = None,
        **settings: Any,
    ) -> None:
        self._kind, self.weights, self._device, self._settings = kind, weights, device, settings
        self._claim_mb = claim_mb
        self.on_gpu = paddle_device(weights.runtime, device) != "cpu"
        self.onednn_fault: str | None = None  # why it runs on Paddle's slower kernels
        try:
            self._start()
        except Exception as error:
            if self.on_gpu or weights.runtime != "paddle_static":
                raise
            self.onednn_fault = " ".join(str(error.__cause__ or error).split())[:200]
            self._start()
        # ONNX Runtime takes the CPU, with a line in its log, if CUDA's libraries do not load.
        if self.on_gpu and self.device == "cpu":
            raise Unavailable(
                f"{weights.runtime} could not start CUDA on {device}",
                "Its log names what it lacks. `make install-gpu` installs CUDA's libraries",
            )

    @property
    def device(self) -> str:
        """Where it computes, as its runtime says."""
        if self.weights.runtime == "onnxruntime":
            session = self._first.runner.session
            if "CUDAExecutionProvider" not in session.get_providers():
                return "cpu"
            options = session.get_provider_options().get("CUDAExecutionProvider", {})
            return f"cuda:{options.get('device_id', 0)}"
        if self.weights.runtime == "paddle_static":
            config = self._first.runner._config  # as paddlex settled it, after looking for a card
            return "cpu" if config["device_type"] == "cpu" else f"cuda:{config['device_id']}"
        model = getattr(self._first, "infer", None) or self._first.runner._model
        place = model.parameters()[0].place
        return f"cuda:{place.gpu_device_id()}" if place.is_gpu_place() else "cpu"

    def predict(self, images: Any, **settings: Any) -> list[Any]:
        """A result for each image. Images are BGR."""
        with self.predictor() as predictor:
            return list(predictor.predict(images, **settings))

    @contextmanager
    def predictor(self) -> Iterator[Any]:
        """Borrow paddlex's predictor, for a caller that needs its steps one by one."""
        if self.weights.runtime == "onnxruntime":
            yield self._first
            return
        try:
            predictor = self._idle.get_nowait()
        except Empty:
            predictor = self._load()
        try:
            yield predictor
        finally:
            self._idle.put(predictor)

    def check_numbers(self, image: Array) -> None:
        """Raise `Unavailable` if it gives NaNs, which the steps after it would drop in silence."""
        if self.weights.runtime == "paddle_dynamic":
            return  # the chart model gives only text
        cause = f"{self.weights.name} gives NaNs on {self.device}"

        def checked(*inputs: Any, **named: Any) -> Any:
            outputs = runner(*inputs, **named)
            # A sound detector may leave anything in the rows that pad its output.
            if any(2 * np.isfinite(output).sum() < output.size for output in outputs):
                raise Unavailable(cause, remedy_for(self))
            return outputs

        with self.predictor() as predictor:
            runner = predictor.runner
            with replaced(predictor, "runner", checked):
                list(predictor.predict(image))

    def _start(self) -> None:
        self._first = self._load()
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._idle.put(self._first)
        # Paddle 3.3 loads a network for oneDNN, and fails only when it runs.
        static = self.weights.runtime == "paddle_static"
        if static and self._first.runner._config["run_mode"] == "mkldnn":
            self.check_numbers(np.full((160, 160, 3), 255, np.uint8))

    def _load(self) -> Any:
        weights, paddleocr = self.weights, import_paddleocr()
        onednn = self.onednn_fault is None
        arguments = {
            "model_name": weights.name,
            "model_dir": str(weights.folder),
            "device": paddle_device(weights.runtime, self._device),
            "engine": weights.runtime,
            "engine_config": engine_config(weights.runtime, self._device, self._claim_mb, onednn),
            **self._settings,
        }
        try:
            with strict_sessions(weights.runtime, self._device):
                if self._kind is None:
                    return import_module("paddlex").create_predictor(**arguments)
                return getattr(paddleocr, self._kind)(**arguments).paddlex_predictor
        except Exception as error:
            raise Unavailable(
                f"{weights.name} could not be loaded ({error})",
                f"Check the files in {weights.folder}, and that the extra `ocr` is installed",
            ) from error


class Networks(dict[str, Network]):
    """An engine's networks by name. Steps that use the same weights share one."""

    def __init__(self, device: str, claim_mb: int | None = None) -> None:
        super().__init__()
        self._device, self._claim_mb = device, claim_mb
        if device != "cpu" and claim_mb:
            cap_paddle(claim_mb)

    def load(self, kind: str | None, weights: Weights, **settings: Any) -> Network:
        if weights.name not in self:
            self[weights.name] = Network(kind, weights, self._device, self._claim_mb, **settings)
        return self[weights.name]


def remedy_for(*networks: Network) -> str:
    """What to do about networks that load, and then answer wrongly."""
    folders = " and ".join(str(network.weights.folder) for network in networks)
    remedy = f"Delete {folders}, then run `spillgate pull` (with --to, for a --models-dir)"
    if not any(network.on_gpu for network in networks):
        return remedy
    return (
        f"{remedy}. If they work on the CPU, run `make install-gpu` for a build that suits the card"
    )
