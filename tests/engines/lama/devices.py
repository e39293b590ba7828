import pytest
import torch

NEEDS_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
GPU = pytest.param("cuda:0", marks=NEEDS_GPU)
DEVICES = ["cpu", GPU]
