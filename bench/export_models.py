"""Exports microsoft/resnet-50 and facebook/detr-resnet-50 to ONNX folders. Needs torch, transformers, timm and onnx."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForImageClassification, AutoModelForObjectDetection

from common import WORK


def export(model: torch.nn.Module, repo: str, name: str, example: torch.Tensor, free: dict[int, str], outputs: list[str]) -> None:
    """Writes a model and its repository's configs to the named folder. free names the input's axes that have no fixed size."""
    folder = WORK / name
    folder.mkdir(parents=True, exist_ok=True)
    axes = {"pixel_values": free} | {output: {0: "batch"} for output in outputs}
    path = str(folder / "model.onnx")
    torch.onnx.export(
        model,
        (example,),
        path,
        input_names=["pixel_values"],
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    for config in ("config.json", "preprocessor_config.json"):
        (folder / config).write_bytes(Path(hf_hub_download(repo, config)).read_bytes())


resnet = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50", use_kernels=False).eval()
export(resnet, "microsoft/resnet-50", "resnet-50", torch.rand(2, 3, 224, 224), {0: "batch"}, ["logits"])
export(resnet.half(), "microsoft/resnet-50", "resnet-50-f16", torch.rand(2, 3, 224, 224).half(), {0: "batch"}, ["logits"])
detr = AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50", attn_implementation="eager", use_kernels=False).eval()
free = {0: "batch", 2: "height", 3: "width"}
export(detr, "facebook/detr-resnet-50", "detr-resnet-50", torch.rand(2, 3, 320, 480), free, ["logits", "pred_boxes"])
