"""LaMa's generator in plain torch: the CUDA path, and the reference for the tuned one."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from engines.lama.network import NEAR, Conv, Network

Layer = tuple[Tensor, Tensor]


class Generator:
    def __init__(self, network: Network, device: torch.device) -> None:
        def place(conv: Conv) -> Layer:
            weight, bias = (torch.tensor(array, device=device).contiguous() for array in conv)
            return weight, bias

        self._encoder = [place(conv) for conv in network.encoder()]
        self._mixers = [[place(conv) for conv in mixer] for mixer in network.mixers()]
        self._decoder = [place(Conv(w.swapaxes(0, 1), b)) for w, b in network.decoder()]
        self._head = place(network.head())
        self.device = self._head[0].device

    def __call__(self, image: Tensor, mask: Tensor, between: Callable[[], None]) -> Tensor:
        """N×3×H×W in 0..1, of which only the masked pixels mean anything.

        `between` is called between layers, and may raise to stop the pass.
        """
        x = torch.cat([image * (1 - mask), mask], 1)
        for layer, stride in zip(self._encoder, (1, 2, 2, 2), strict=True):
            between()
            x = _conv(x, layer, stride).relu_()
        for first, second in zip(self._mixers[::2], self._mixers[1::2], strict=True):
            between()
            x = x + _mix(_mix(x, *first), *second)
        for layer in self._decoder:
            between()
            x = F.conv_transpose2d(x, *layer, stride=2, padding=1, output_padding=1).relu_()
        return _conv(x, self._head).sigmoid_()


def _conv(x: Tensor, layer: Layer, stride: int = 1) -> Tensor:
    if reach := layer[0].shape[-1] // 2:
        x = F.pad(x, [reach] * 4, mode="reflect")
    return F.conv2d(x, *layer, stride=stride)


def _mix(
    x: Tensor, near: Layer, far: Layer, reduce: Layer, spectral: Layer, expand: Layer
) -> Tensor:
    y = _conv(x[:, NEAR:], reduce).relu_()
    to_far = _conv(x[:, :NEAR], far) + _conv(y + _fourier(y, spectral), expand)
    return torch.cat([_conv(x, near), to_far], 1).relu_()


def _fourier(y: Tensor, spectral: Layer) -> Tensor:
    z = torch.fft.rfft2(y, norm="ortho")
    z = _conv(torch.cat([z.real, z.imag], 1), spectral).relu_()
    z = torch.fft.ifft(torch.complex(*z.chunk(2, 1)), dim=2, norm="ortho")
    # This is no longer the spectrum of a real signal. A CPU ignores the imaginary parts that
    # should be zero, but cuFFT leaves the result undefined, so it could vary with the batch.
    width = y.shape[3]
    z.imag[..., 0] = 0
    if width % 2 == 0:
        z.imag[..., -1] = 0
    restored: Tensor = torch.fft.irfft(z, width, dim=3, norm="ortho")
    return restored
