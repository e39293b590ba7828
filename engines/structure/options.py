"""The settings of `structure`, and the networks that each profile chooses."""

from collections.abc import Iterator, Set
from typing import Literal, Self

from engines.model import Setup
from engines.ocr.options import ORIENTATION, Step, TextOptions
from engines.paddlekit import weights
from engines.paddlekit.runtime import is_installed

# From the smallest to `full`'s choice. Under `--models-dir`, the nearest that is there stands in.
LAYOUT_MODELS = ["PP-DocLayout-S", "PP-DocLayout-M", "PP-DocLayout-L", "PP-DocLayout_plus-L"]
LIGHT_LAYOUT = "PP-DocLayout-M"  # docs/ocr.md says why
SEAL_MODELS = ["PP-OCRv4_mobile_seal_det", "PP-OCRv4_server_seal_det"]
FORMULA_MODELS = ["PP-FormulaNet_plus-S", "PP-FormulaNet_plus-M", "PP-FormulaNet_plus-L"]
TABLE_MODEL = "SLANet_plus"

# Each switch's sub-models, under their keys in the pipeline's configuration.
SUB_MODELS = {
    "tables": {
        "TableClassification": "PP-LCNet_x1_0_table_cls",
        "WiredTableStructureRecognition": "SLANeXt_wired",
        "WirelessTableStructureRecognition": TABLE_MODEL,
        "WiredTableCellsDetection": "RT-DETR-L_wired_table_cell_det",
        "WirelessTableCellsDetection": "RT-DETR-L_wireless_table_cell_det",
        "TableOrientationClassify": ORIENTATION,
    },
    "formulas": {"FormulaRecognition": FORMULA_MODELS[-1]},
    "charts": {"ChartRecognition": "PP-Chart2Table"},
    "region_detection": {"RegionDetection": "PP-DocBlockLayout"},
    "line_orientation": {"TextLineOrientation": "PP-LCNet_x1_0_textline_ori"},
}
# Who sets one of these keeps `full`, which alone reads the formulas inside sentences.
_ONLY_FULL = {
    "formulas",
    "formula_model",
    "charts",
    "cell_detection",
    "region_detection",
    "line_orientation",
}


class StructureOptions(TextOptions):
    profile: Literal["auto", "full", "light"] = "auto"
    layout: str | None = None  # a model's name, in place of the profile's
    seal_detector: str | None = None
    tables: bool = True
    seals: bool = True
    formulas: bool = True
    formula_model: str | None = None
    # Only `full` has these.
    cell_detection: bool = True  # without it, tables are read as in `light`
    charts: bool = False
    region_detection: bool = True
    line_orientation: bool = True

    def resolved(self, setup: Setup) -> Self:
        """With every choice settled that the device or `--models-dir` decides."""
        full = setup.on_gpu if self.profile == "auto" else self.profile == "full"
        step = -1 if full else 1
        layouts = LAYOUT_MODELS[::-1] if full else [LIGHT_LAYOUT, *LAYOUT_MODELS]
        if not (setup.models_dir or is_installed("paddle_static")):
            layouts = LAYOUT_MODELS[-1:]  # only it comes as ONNX
        formula_models = FORMULA_MODELS[::-1] if full else FORMULA_MODELS[:1]
        return self.sized(setup, large=full).model_copy(
            update={
                "profile": "full" if full else "light",
                "layout": self.layout or weights.first_held(setup, layouts),
                "seal_detector": self.seal_detector
                or weights.first_held(setup, SEAL_MODELS[::step]),
                "formula_model": self.formula_model or weights.first_held(setup, formula_models),
            }
        )

    def sub_models(self) -> dict[str, dict[str, str]]:
        """The part of `SUB_MODELS` that is switched on."""
        chosen = {switch: models for switch, models in SUB_MODELS.items() if getattr(self, switch)}
        if not self.cell_detection:
            chosen.pop("tables", None)
        if self.formulas and self.formula_model:
            chosen["formulas"] = {"FormulaRecognition": self.formula_model}
        return {} if self.profile == "light" else chosen

    @property
    def light_formula_model(self) -> str | None:
        return self.formula_model if self.formulas and self.profile == "light" else None

    def required(self) -> list[str]:
        return [*super().required(), *filter(None, [self.layout])]

    def helpers(self) -> list[str]:
        names = [name for models in self.sub_models().values() for name in models.values()]
        return list(dict.fromkeys([*self._own_helpers(), *names]))

    def loaded(self, setup: Setup) -> list[str]:
        """The networks beside the detector and recogniser. A switch needs all of its own."""
        groups = [[name] for name in filter(None, [self.layout, *self._own_helpers()])]
        groups += [list(models.values()) for models in self.sub_models().values()]
        held = (group for group in groups if all(weights.is_held(setup, name) for name in group))
        return [name for group in held for name in group]

    def leaner(self, setup: Setup, fixed: Set[str]) -> Iterator[Step]:
        """Formulas go last: tables and seals have small models to stand in, and they have none."""
        small, medium, _ = FORMULA_MODELS
        if weights.is_held(setup, medium):
            lack = f"the largest formula model ({medium} reads instead)"
            yield {"formula_model": medium}, {"formulas": lack}
        yield from super().leaner(setup, fixed)
        if weights.is_held(setup, SEAL_MODELS[0]):
            yield {"seal_detector": SEAL_MODELS[0]}, {"seals": "the larger seal detector"}
        yield {"region_detection": False}, {"regions": "the model that parts a page's articles"}
        yield (
            {"cell_detection": False},
            {"tables": f"the large table models ({TABLE_MODEL} reads instead)"},
        )
        if weights.is_held(setup, small):
            lack = f"formulas that are long or hold Chinese ({small} reads the others)"
            yield {"formula_model": small}, {"formulas": lack}
        if "formula_model" not in fixed:
            yield {"formulas": False}, {"formulas": "formulas as LaTeX"}
        layout = weights.first_held(setup, [LIGHT_LAYOUT, *LAYOUT_MODELS])
        if self.profile == "full" and not any(getattr(self, key) for key in fixed & _ONLY_FULL):
            light = {"profile": "light"} | ({} if "layout" in fixed else {"layout": layout})
            yield light, {"layout": "the profile `full`, with its larger layout model"}

    def _own_helpers(self) -> list[str]:
        seal = self.seal_detector if self.seals else None
        # In `full` the table model reads only what the pipeline has not.
        table = TABLE_MODEL if self.tables else None
        return [*super().helpers(), *filter(None, [seal, table, self.light_formula_model])]
