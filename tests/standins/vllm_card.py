"""vLLM's own start-up checks and choices for a scripted card, as far as they go without one.

A program for the environment in `vllm.py`. It reads cases as JSON, and writes a report on each to
the file that it is given. In each case the real model loads, and all is real up to the call that
would start vLLM's core. Only NVML, the compiled CUDA libraries and Triton's driver are stand-ins.
FlashInfer is present and willing, as beside a CUDA toolkit.
"""

import importlib.machinery
import json
import os
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import msgspec

from engines.model import Unavailable
from engines.registry import build
from spillgate.host.plan import EnginePlan

MB = 1 << 20
CONTEXT_MB = 500
CARD = {"name": "card", "total_mb": 24576, "free_mb": 24000, "capability": (8, 6)}
ABSENT = """
    vllm._C_stable_libtorch vllm._moe_C_stable_libtorch vllm.vllm_flash_attn._vllm_fa2_C
    vllm.vllm_flash_attn._vllm_fa3_C flashinfer flashinfer.decode flashinfer.prefill
    flashinfer.utils flashinfer.jit flashinfer.jit.core flashinfer.fused_moe
"""


def pretend():
    for name in ABSENT.split():
        sys.modules[name] = MagicMock(__spec__=importlib.machinery.ModuleSpec(name, None))
    os.environ["VLLM_HAS_FLASHINFER_CUBIN"] = "1"

    import torch
    import vllm.platforms
    from triton.backends import backends
    from vllm.third_party import pynvml

    def card_by_index(index):
        if index:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_INVALID_ARGUMENT)
        return CARD

    pynvml.nvmlInit = pynvml.nvmlShutdown = lambda: None
    pynvml.nvmlDeviceGetCount = lambda: 1
    pynvml.nvmlDeviceGetHandleByIndex = card_by_index
    # A slice's index counts the slices of its card. These tests' UUIDs end in it.
    pynvml.nvmlDeviceGetHandleByUUID = lambda uuid: uuid
    pynvml.nvmlDeviceGetIndex = lambda uuid: int(uuid[-1])
    pynvml.nvmlDeviceGetName = lambda card: card["name"]
    pynvml.nvmlDeviceGetCudaComputeCapability = lambda card: card["capability"]
    pynvml.nvmlDeviceGetMemoryInfo = lambda card: SimpleNamespace(total=card["total_mb"] * MB)
    backends["nvidia"].driver.is_active = staticmethod(lambda: True)
    vllm.platforms.vllm_version_matches_substr = lambda _: False
    torch.accelerator.current_device_index = lambda: 0
    torch.cuda.get_device_properties = lambda *_: SimpleNamespace(multi_processor_count=80)

    from vllm.platforms.cuda import CudaPlatform

    vllm.platforms.current_platform = CudaPlatform()

    import vllm._custom_ops  # first, since it describes to torch whichever kernels it finds

    torch.ops._C = torch.ops._moe_C = MagicMock()


def examine(arguments):
    """What vLLM makes of the arguments and the environment. Each check's failure is its answer."""
    from vllm.config import set_current_vllm_config
    from vllm.triton_utils import HAS_TRITON

    config = arguments.create_engine_config()
    report = {
        "triton": HAS_TRITON,
        "dtype": str(config.model_config.dtype),
        "graphs": config.compilation_config.cudagraph_mode.name != "NONE",
        "batch_tokens": config.scheduler_config.max_num_batched_tokens,
        "cache_bytes": config.cache_config.kv_cache_memory_bytes,
    }
    for check in (processors, sampler, attention, experts, room, cache, allocator):
        try:
            with set_current_vllm_config(config):
                report[check.__name__] = check(config)
        except Exception as error:
            traceback.print_exc()
            report[check.__name__] = f"{type(error).__name__}: {error}"
    return report


def processors(config):
    from vllm.v1.engine.input_processor import InputProcessor

    InputProcessor(config)  # loads the logits processors for whichever runner vLLM chose
    return "V2" if config.use_v2_model_runner else "V1"


def sampler(config):
    from vllm.v1.sample.ops.topk_topp_sampler import flashinfer_sampler_supported

    return "FlashInfer" if flashinfer_sampler_supported() else "native"


def attention(config):
    from vllm.platforms import current_platform
    from vllm.v1.attention.selector import get_attn_backend

    model = config.model_config
    current_platform.check_if_supports_dtype(model.dtype)
    return get_attn_backend(model.get_head_size(), model.dtype, "auto").get_name()


def experts(config):
    from vllm.model_executor.layers.fused_moe.activation import MoEActivation
    from vllm.model_executor.layers.fused_moe.config import (
        FusedMoEConfig,
        FusedMoEParallelConfig,
        RoutingMethodType,
    )
    from vllm.model_executor.layers.fused_moe.oracle import unquantized

    decoder = config.model_config.hf_text_config
    layer = FusedMoEConfig(
        num_experts=decoder.n_routed_experts,
        num_local_experts=decoder.n_routed_experts,
        num_logical_experts=decoder.n_routed_experts,
        experts_per_token=decoder.num_experts_per_tok,
        hidden_dim=decoder.hidden_size,
        intermediate_size=decoder.moe_intermediate_size,
        moe_parallel_config=FusedMoEParallelConfig.make_no_parallel(),
        activation=MoEActivation.SILU,
        in_dtype=config.model_config.dtype,
        device="cuda",
        routing_method=RoutingMethodType.Default,
        moe_backend=config.kernel_config.moe_backend,
    )
    return unquantized.select_unquantized_moe_backend(layer)[0].name


def room(config):
    """The megabytes that it demands be free, which it checks once its context exists."""
    from vllm.v1.worker.utils import request_memory

    free, total = (CARD["free_mb"] - CONTEXT_MB) * MB, CARD["total_mb"] * MB
    snapshot = SimpleNamespace(free_memory=free, total_memory=total, device_="cuda:0")
    return request_memory(snapshot, config.cache_config) // MB


def cache(config):
    """How many sequences of full length the KV cache holds, where its size is given."""
    from vllm.v1.core.kv_cache_utils import check_enough_kv_cache_memory, max_memory_usage_bytes
    from vllm.v1.kv_cache_interface import FullAttentionSpec

    model, size = config.model_config, config.cache_config.kv_cache_memory_bytes
    if size is None:
        return None
    layer = FullAttentionSpec(
        block_size=config.cache_config.block_size,
        num_kv_heads=model.get_num_kv_heads(config.parallel_config),
        head_size=model.get_head_size(),
        dtype=model.dtype,
    )
    layers = {str(n): layer for n in range(model.get_num_layers(config.parallel_config))}
    config.cache_config.kv_cache_layout = "LBNHC"  # the core picks one, and all are of one size
    check_enough_kv_cache_memory(config, layers, size)
    return size // max_memory_usage_bytes(config, layers.values())


def allocator(config):
    """torch's own parser, which refuses a setting that it does not know."""
    import torch

    settings = os.environ.get("PYTORCH_CUDA_ALLOC_CONF", "")
    torch._C._accelerator_setAllocatorSettings(settings)
    return settings


def load(case, path):
    """Writes the report, and exits."""
    from vllm.platforms import current_platform
    from vllm.v1.engine.async_llm import AsyncLLM

    def stop_short(arguments):
        for name in case.get("unset", ()):
            del os.environ[name]
        vars(arguments).update(case.get("arguments", {}))
        path.write_text(json.dumps(examine(arguments)))
        os._exit(0)

    CARD.update(case["plan"]["gpu"])
    type(current_platform).get_device_capability.cache_clear()
    AsyncLLM.from_engine_args = stop_short
    plan = msgspec.convert(case["plan"], EnginePlan)
    model = build(plan)
    os.environ["CUDA_VISIBLE_DEVICES"] = plan.gpu.mig or "0"
    model._folder = Path(plan.options["model"])  # `fetch` would refuse the CPU's build
    try:
        model.load()
    except Unavailable as error:
        path.write_text(json.dumps({"unavailable": str(error)}))
        raise


def main(folder):
    """vLLM remembers its choices, so each case has a process, forked once the imports are done."""
    pretend()
    import vllm.v1.attention.backends.flash_attn
    import vllm.v1.engine.async_llm  # noqa: F401
    from vllm import ModelRegistry
    from vllm.model_executor.models.deepseek_ocr import DeepseekOCRForCausalLM
    from vllm.model_executor.models.deepseek_v2 import DeepseekV2ForCausalLM

    for model in (DeepseekOCRForCausalLM, DeepseekV2ForCausalLM):
        ModelRegistry.register_model(model.__name__, model)  # or a new process would inspect it
    for name, case in json.load(sys.stdin).items():
        if not (pid := os.fork()):
            try:
                load(case, folder / f"{name}.json")
            finally:
                traceback.print_exc()
                os._exit(1)
        os.waitpid(pid, 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
