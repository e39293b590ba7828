"""IOPaint 1.6.0's routes."""

import random
from typing import Any

from aiohttp import web
from pydantic import BaseModel, Field

from gateway.http.bodies import read_body
from gateway.http.context import REQUEST_CONTEXT, RequestContext
from gateway.http.openapi import described
from gateway.http.parsing import decode_base64, parse_json
from gateway.http.replies import json_reply
from spillgate import Code, Result, SpillgateError
from spillgate.operations.crops import EMPTY_MASK, Inpainting, InpaintOptions
from spillgate.pictures import Picture, encode, read_mask, read_picture

routes = web.RouteTableDef()


class InpaintRequest(InpaintOptions):
    image: str = Field(description="base64, bare or as a data URL")
    mask: str = Field(description="The same. White is filled.")
    sd_seed: int = Field(42, description="Echoed in X-Seed; -1 draws one")


class SwitchRequest(BaseModel):
    name: str = Field(max_length=256)


@routes.post("/api/v1/inpaint")
@described(json=InpaintRequest, returns="image/*")
async def inpaint(request: web.Request) -> web.Response:
    """Fill the masked part of a picture, and return it in the format that it came in."""
    ctx = request[REQUEST_CONTEXT]
    model = (await ctx.client.check(ctx.services.inpaint_model))["model"]
    picture, work, seed = await ctx.off_loop("decode", _decode, ctx, await read_body(ctx), model)
    fills = await ctx.client.infer_many(model, work.inputs, work.params, **ctx.job_options)
    ctx.note(fills)
    body, media_type = await ctx.off_loop(
        "encode", _encode, picture, work, fills, ctx.settings.inpaint.quality
    )
    headers = {"X-Seed": str(seed), "X-Model": model}
    if not fills:
        headers["X-Warning"] = EMPTY_MASK
    return web.Response(body=body, content_type=media_type, headers=headers)


def _decode(ctx: RequestContext, body: bytes, model: str) -> tuple[Picture, Inpainting, int]:
    fields = parse_json(InpaintRequest, body)
    image_file = ctx.open_picture(decode_base64(fields.image, "the image"))
    mask_file = ctx.open_picture(decode_base64(fields.mask, "the mask"), "the mask", depth=1)
    picture, mask = read_picture(image_file), read_mask(mask_file)
    if picture.rgb.shape[:2] != mask.shape:
        raise SpillgateError(
            Code.INVALID_REQUEST,
            f"Image size({picture.rgb.shape[:2]}) and mask size({mask.shape}) not match.",
        )
    fields.image = fields.mask = ""  # the options wait in the queue with the work
    work = Inpainting(picture.rgb, mask, fields, model, widen=ctx.settings.inpaint.widen_crops)
    return picture, work, random.randint(1, 99_999_999) if fields.sd_seed == -1 else fields.sd_seed


def _encode(
    picture: Picture, work: Inpainting, fills: list[Result], quality: int
) -> tuple[bytes, str]:
    work.compose(fills, in_place=True)
    return encode(picture, quality)


@routes.get("/api/v1/model")
async def current_model(request: web.Request) -> web.Response:
    """The model that serves /api/v1/inpaint."""
    ctx = request[REQUEST_CONTEXT]
    name = ctx.services.inpaint_model or (await ctx.client.stats())["inpaint"]["model"]
    return json_reply(_model_info(name or (await ctx.client.check(None))["model"]))


@routes.post("/api/v1/model")
@described(json=SwitchRequest)
async def switch_model(request: web.Request) -> web.Response:
    """Switch the model that serves /api/v1/inpaint, until the gateway restarts."""
    ctx = request[REQUEST_CONTEXT]
    name = parse_json(SwitchRequest, await read_body(ctx)).name
    if name not in (known := ctx.settings.inpainters):
        text = f"unknown inpainting model '{name}'; there are: {', '.join(known) or 'none'}"
        raise SpillgateError(Code.UNKNOWN_MODEL, text)
    stats = await ctx.client.stats()
    if problem := stats["models"][name]["problem"]:
        raise SpillgateError(Code.MODEL_UNAVAILABLE, f"{name} is unavailable: {problem}")
    if not _one_of_several(ctx):
        ctx.services.inpaint_model = name
    elif name != stats["inpaint"]["model"]:
        text = "only one of several gateways or nodes would switch; set inpaint.model instead"
        raise SpillgateError(Code.CONFLICT, text)
    return json_reply(_model_info(name))


@routes.get("/api/v1/server-config")
async def server_config(request: web.Request) -> web.Response:
    """The inpainting models that can serve. There are no plugins and no diffusion samplers."""
    ctx = request[REQUEST_CONTEXT]
    models = (await ctx.client.stats())["models"]
    names = [name for name in ctx.settings.inpainters if not models[name]["problem"]]
    return json_reply(
        {
            "plugins": [],
            "modelInfos": [_model_info(name) for name in names],
            # IOPaint's defaults, for clients that parse these three as enumerations.
            "removeBGModel": "briaai/RMBG-1.4",
            "removeBGModels": [],
            "realesrganModel": "realesr-general-x4v3",
            "realesrganModels": [],
            "interactiveSegModel": "sam2_1_tiny",
            "interactiveSegModels": [],
            "enableFileManager": False,
            "enableAutoSaving": False,
            "enableControlnet": False,
            "controlnetMethod": None,
            "disableModelSwitch": _one_of_several(ctx),
            "isDesktop": False,
            "samplers": [],
        }
    )


def _one_of_several(ctx: RequestContext) -> bool:
    return ctx.settings.server.processes > 1 or ctx.settings.shares_tasks


def _model_info(name: str) -> dict[str, Any]:
    features = ("strength", "outpainting", "lcm_lora", "controlnet", "brushnet", "powerpaint_v2")
    return {
        "name": name,
        "path": name,
        "model_type": "inpaint",
        "is_single_file_diffusers": False,
        "need_prompt": False,
        "controlnets": [],
        "brushnets": [],
        **{f"support_{feature}": False for feature in features},
    }
