"""A tiny checkpoint that is called as LaMa is, and fills with one value."""

import torch
from torch import nn


class Grey(nn.Module):
    def __init__(self, value=0.5):
        super().__init__()
        self.value = value
        self.layers = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3))
        self.register_buffer("view", torch.rand(4, 5).T[1:])

    def forward(self, image, mask):
        return self.layers(image) * 0 + self.value


def save_grey(path, value=0.5):
    inputs = torch.rand(1, 3, 8, 8), torch.rand(1, 1, 8, 8)
    torch.jit.trace(Grey(value).eval(), inputs, check_trace=False).save(path)
