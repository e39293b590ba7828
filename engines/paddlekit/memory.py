"""What PaddleOCR's networks need on a card. These are estimates; docs/ocr.md has the method."""

import math
from collections.abc import Iterable

CONTEXT_MB = 800  # CUDA's context and kernels, which a runtime's cap does not count
HEADROOM = 1.6  # PaddleOCR's leanest pipeline peaks this much higher on an A100 than on a V100

# A detector and a recogniser, with the context: the small ones, and the large.
TEXT_MB = {"onnxruntime": (1800, 3000), "paddle": (2500, 4000)}
# Those figures have room for the weights of this many more recognisers: only one runs at a time.
SPARE_RECOGNIZERS = 2
_RECOGNIZER_MB = 50

# Any other network costs this many times its file, which makes that pipeline's peak on a V100.
_COST_OF_A_FILE = 2.5
_FILE_MB = {
    "PP-DocLayout-S": 5,
    "PP-DocLayout-M": 23,
    "PP-OCRv4_mobile_seal_det": 5,
    "PP-OCRv4_server_seal_det": 109,
    "PP-LCNet_x1_0_doc_ori": 7,
    "PP-LCNet_x1_0_textline_ori": 7,
    "PP-LCNet_x1_0_table_cls": 7,
    "SLANet_plus": 7,
    "SLANeXt_wired": 351,
    "PP-FormulaNet-S": 224,
    "PP-FormulaNet_plus-S": 248,
    "PP-FormulaNet_plus-M": 592,
}
_USUAL_FILE_MB = 126  # the RT-DETR-L under the large layout, region and cell detectors
# PaddleOCR's measurements show these apart from the rest.
_PUBLISHED_MB = {"PP-FormulaNet_plus-L": 3800, "PP-FormulaNet-L": 3800, "PP-Chart2Table": 2700}


def recognizers_mb(kept: int) -> int:
    """What it adds to keep this many recognisers of other languages."""
    return _RECOGNIZER_MB * max(0, kept - SPARE_RECOGNIZERS)


def networks_mb(names: Iterable[str]) -> int:
    """What these add to a detector and a recogniser, rounded up to 100."""
    costs = (
        _PUBLISHED_MB.get(name) or _COST_OF_A_FILE * _FILE_MB.get(name, _USUAL_FILE_MB)
        for name in set(names)
    )
    return 100 * math.ceil(sum(costs) / 100)
