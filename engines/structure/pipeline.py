"""Configure PP-StructureV3 with the sub-models that are switched on and at hand."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from engines.model import Setup, Unavailable
from engines.ocr.options import TextWeights
from engines.paddlekit import weights
from engines.paddlekit.network import Networks
from engines.paddlekit.runtime import engine_config, import_paddleocr, replaced
from engines.paddlekit.weights import Weights
from engines.structure.options import SUB_MODELS as SUB_MODELS
from engines.structure.options import StructureOptions

FORMULA_BATCH = 4  # half of PaddleOCR's, under which its figures for memory were measured


@dataclass(frozen=True)
class Parts:
    """The weights of the pipeline's sub-models, and the switches that they allow."""

    weights: Mapping[str, Weights]
    switches: frozenset[str]
    warnings: list[str]


def fetch_parts(
    setup: Setup, options: StructureOptions, text: TextWeights, layout: Weights
) -> Parts:
    return parts_of(weights.find(setup, [], options.helpers()), options, text, layout)


def parts_of(
    at_hand: Mapping[str, Weights], options: StructureOptions, text: TextWeights, layout: Weights
) -> Parts:
    found = {
        "LayoutDetection": layout,
        "TextDetection": text.detector,
        "TextRecognition": text.recognizer,
    }
    switches, warnings = set(), []
    for switch, models in options.sub_models().items():
        if missing := [name for name in models.values() if name not in at_hand]:
            warnings.append(f"`{switch}` is off for want of {', '.join(missing)}")
        else:
            found |= {key: at_hand[name] for key, name in models.items()}
            switches.add(switch)
    return Parts(found, frozenset(switches), warnings)


def configuration(parts: Parts, device: str) -> dict[str, Any]:
    """PaddleOCR's own configuration, pointed at our weights, so that it downloads nothing."""
    import_paddleocr()
    from paddlex.inference import load_pipeline_config

    config: dict[str, Any] = load_pipeline_config("PP-StructureV3")
    for key, module in _modules(config):
        if held := parts.weights.get(key):
            if key == "LayoutDetection" and held.name != module["model_name"]:
                # The stock settings go by the class numbers of the stock model.
                module.update(threshold=0.4, layout_merge_bboxes_mode="union")
            module.update(model_name=held.name, model_dir=str(held.folder), engine=held.runtime)
            module["engine_config"] = engine_config(held.runtime, device)
            if device == "cpu":
                module["batch_size"] = 1
            elif key == "FormulaRecognition":
                module["batch_size"] = FORMULA_BATCH
    pipelines = config["SubPipelines"]
    for ocr in (pipelines, pipelines["TableRecognition"]["SubPipelines"]):
        ocr["GeneralOCR"]["use_textline_orientation"] = "line_orientation" in parts.switches
    return config


def _modules(config: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    yield from config.get("SubModules", {}).items()
    for pipeline in config.get("SubPipelines", {}).values():
        yield from _modules(pipeline)


def load_pipeline(
    parts: Parts,
    device: str,
    networks: Networks | None = None,
    steps: Mapping[str, Callable[..., Any]] | None = None,
) -> Any:
    """The page reaches it upright, and seals are read by the step that both profiles share.

    Its sub-models come from `steps`, by their names, or else from `networks`. paddlex would load
    a copy for each use, and all on one device, whether or not their runtimes can use it.
    """
    config = configuration(parts, device)
    from paddlex.inference.pipelines.base import BasePipeline

    load = (Networks(device) if networks is None else networks).load
    by_name = {held.name: held for held in parts.weights.values()}

    def create_model(_: Any, module: Mapping[str, Any], **settings: Any) -> Any:
        name, batch_size = module["model_name"], module.get("batch_size", 1)
        if steps and name in steps:
            return steps[name]
        with load(None, by_name[name], batch_size=batch_size, **settings).predictor() as predictor:
            return predictor  # only one step at a time runs in `full`

    try:
        with replaced(BasePipeline, "create_model", create_model):
            pipeline = import_paddleocr().PPStructureV3(
                paddlex_config=config,
                device="cpu",  # for no network: each has its own
                use_doc_orientation_classify=False,
                use_doc_unwarping=False,
                use_seal_recognition=False,
                use_table_recognition="tables" in parts.switches,
                use_formula_recognition="formulas" in parts.switches,
                use_chart_recognition="charts" in parts.switches,
                use_region_detection="region_detection" in parts.switches,
            )
            if "tables" in parts.switches:
                _finish_tables(pipeline.paddlex_pipeline.table_recognition_pipeline._pipeline)
    except Unavailable:
        raise
    except Exception as error:
        raise Unavailable(
            f"PP-StructureV3 could not be loaded ({error})",
            "Check that the extra `ocr` is installed, or set `profile` to light",
        ) from error
    return pipeline


def _finish_tables(tables: Any) -> None:
    """Give the table step now what it would load by itself on its first page."""
    tables.general_ocr_pipeline = tables.create_pipeline(tables.general_ocr_config_bak)
    classifier = tables.create_model(tables.table_orientation_classify_config)
    tables.table_orientation_classify_model = classifier
