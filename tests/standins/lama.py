"""A TorchScript file shaped like the published big-lama.pt, with seeded weights.

It has the same 50,975,875 parameters, tensor names and arithmetic, so it measures speed and
proves two implementations equal. It was never trained: its fills are noise.
"""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
from filelock import FileLock

from tests.standins import MODELS_DIR

BLOCKS = range(5, 23)
UPSAMPLERS = (24, 27, 30)


def weights() -> Path:
    """The stand-in's file, which the first caller on this machine makes."""
    path = MODELS_DIR / "big-lama.pt"
    MODELS_DIR.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            partial = path.with_suffix(".part")
            # In a process of its own, so that the caller keeps neither torch nor its memory.
            command = [sys.executable, "-m", __name__, str(partial)]
            subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
            partial.replace(path)
    return path


def with_other_arithmetic(path: Path) -> None:
    """The same tensors, under a script that ends in tanh where big-lama ends in a sigmoid."""
    _rewrite(path, ".py", lambda code: code.replace(b"torch.sigmoid(", b"torch.tanh("))


def with_nan(path: Path) -> None:
    """One NaN in the first layer, with every ReLU between it and the fill."""
    _rewrite(path, "/data/0", lambda floats: np.float32("nan").tobytes() + floats[4:])


def _rewrite(path, ending, change):
    with zipfile.ZipFile(weights()) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            copy.writestr(name, change(content) if name.endswith(ending) else content)


def _write(dest: str) -> None:
    import torch
    import torch.nn.functional as F
    from torch import nn

    class Net(nn.Module):
        """The generator as one function over a tree of tensors, found by their published names."""

        calibrating = True

        def tensor(self, name, fresh):
            """Return the tensor called `name`, which starts as `fresh` on first use."""
            *path, leaf = f"model.generator.model.{name}".split(".")
            node = self
            for part in path:
                if not hasattr(node, part):
                    node.add_module(part, nn.Module())
                node = getattr(node, part)
            if not hasattr(node, leaf):
                node.register_buffer(leaf, fresh)
            return getattr(node, leaf)

        def kernel(self, name, *shape):
            fan_in = shape[1] * shape[2] ** 2
            return self.tensor(f"{name}.weight", torch.randn(shape) / fan_in**0.5)

        def conv(self, name, x, width, size=1, stride=1):
            weight = self.kernel(name, width, int(x.shape[1]), size, size)
            padded = F.pad(x, [size // 2] * 4, mode="reflect") if size > 1 else x
            return F.conv2d(padded, weight, stride=stride)

        def norm_relu(self, name, x, gain=1.0):
            n = int(x.shape[1])
            self.tensor(f"{name}.num_batches_tracked", torch.tensor(0))
            return F.batch_norm(
                x,
                self.tensor(f"{name}.running_mean", torch.zeros(n)),
                self.tensor(f"{name}.running_var", torch.ones(n)),
                self.tensor(f"{name}.weight", gain * (0.7 + 0.6 * torch.rand(n))),
                self.tensor(f"{name}.bias", 0.1 * torch.randn(n)),
                training=self.calibrating,
                momentum=1.0,
            ).relu_()

        def spectral(self, name, x):
            y = self.norm_relu(f"{name}.conv1.1", self.conv(f"{name}.conv1.0", x, 192))
            z = torch.view_as_real(torch.fft.rfft2(y, norm="ortho")).movedim(4, 2).flatten(1, 2)
            z = self.norm_relu(f"{name}.fu.bn", self.conv(f"{name}.fu.conv_layer", z, 384))
            z = torch.fft.irfft2(torch.complex(z[:, 0::2], z[:, 1::2]), y.shape[2:], norm="ortho")
            return self.conv(f"{name}.conv2", y + z, 384)

        def mix(self, name, near, far, gain):
            ffc = f"{name}.ffc"
            to_near = self.conv(f"{ffc}.convl2l", near, 128, 3)
            to_near = to_near + self.conv(f"{ffc}.convg2l", far, 128, 3)
            to_far = self.conv(f"{ffc}.convl2g", near, 384, 3)
            to_far = to_far + self.spectral(f"{ffc}.convg2g", far)
            return (
                self.norm_relu(f"{name}.bn_l", to_near, gain),
                self.norm_relu(f"{name}.bn_g", to_far, gain),
            )

        def forward(self, image, mask):
            x = torch.cat([image * (1 - mask), mask], 1)
            for i, width, size, stride in ((1, 64, 7, 1), (2, 128, 3, 2), (3, 256, 3, 2)):
                x = self.conv(f"{i}.ffc.convl2l", x, width, size, stride)
                x = self.norm_relu(f"{i}.bn_l", x)
            near = self.norm_relu("4.bn_l", self.conv("4.ffc.convl2l", x, 128, 3, 2))
            far = self.norm_relu("4.bn_g", self.conv("4.ffc.convl2g", x, 384, 3, 2))
            for i in BLOCKS:
                step = self.mix(f"{i}.conv2", *self.mix(f"{i}.conv1", near, far, 1.0), 0.2)
                near, far = near + step[0], far + step[1]
            x = torch.cat([near, far], 1)
            for i, width in zip(UPSAMPLERS, (256, 128, 64), strict=True):
                weight = self.kernel(str(i), 2 * width, width, 3, 3)
                bias = self.tensor(f"{i}.bias", 0.1 * torch.randn(width))
                x = self.norm_relu(str(i + 1), F.conv_transpose2d(x, weight, bias, 2, 1, 1))
            x = self.conv("34", x, 3, 7)
            x = x + self.tensor("34.bias", 0.1 * torch.randn(3))[:, None, None]
            return mask * x.sigmoid() + (1 - mask) * image

    torch.manual_seed(0)
    image = F.interpolate(torch.rand(1, 3, 16, 16), size=256, mode="bicubic").clamp(0, 1)
    mask = torch.zeros(1, 1, 256, 256)
    mask[..., 80:160, 90:200] = 1
    with torch.no_grad():
        net = Net()
        net(image, mask)  # creates the tensors and sets each norm's statistics
        net.calibrating = False
        torch.jit.trace(net.eval(), (image, mask), check_trace=False).save(dest)


if __name__ == "__main__":
    _write(sys.argv[1])
