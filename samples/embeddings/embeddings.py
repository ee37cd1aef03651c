"""Turns a folder of videos into Parquet, with an embedding for each second, on this machine or on a Ray cluster."""

import argparse
from typing import Any

import pyarrow
import ray
import torch
import torchvision

from vidinfer.ray import read_videos


class Embed:
    """A Ray actor that replaces the tensor of each row with its embedding."""

    def __init__(self, model: str, weights: str) -> None:
        has_gpu = torch.cuda.is_available()
        self.device = "cuda" if has_gpu else "cpu"
        self.dtype = torch.float16 if has_gpu else torch.float32
        self.model = torchvision.models.get_model(model, weights=None if weights == "none" else weights)
        self.model.fc = torch.nn.Identity()  # without its classifier, the model returns the features
        self.model.to(self.device, self.dtype).eval()
        self.normalise = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

    def __call__(self, rows: dict[str, Any]) -> pyarrow.Table:
        # The pictures arrive as bytes, because floats would be four times as much to send between the stages.
        pictures = torch.tensor(rows.pop("tensor"), device=self.device).to(self.dtype) / 255
        with torch.inference_mode():
            embeddings = self.model(self.normalise(pictures)).float().cpu().numpy()
        return pyarrow.table({**rows, "embedding": list(embeddings)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos")
    parser.add_argument("output")
    parser.add_argument("--model", default="resnet50", help="one of torchvision's ResNets")
    parser.add_argument("--weights", default="DEFAULT", help="torchvision's name for them, or none for random ones")
    args = parser.parse_args()

    ray.init()
    gpus = int(ray.cluster_resources().get("GPU", 0))
    # Each GPU is shared eight ways: seven readers keep its decoding engines busy, and a copy of the model takes the rest.
    share = 1 / 8 if gpus else 0
    frames = read_videos(args.videos, fps=1, width=224, height=224, fit="crop", dtype="u8", num_gpus=share, on_error="warn")
    models = ray.data.ActorPoolStrategy(size=max(gpus, 1))
    embedded = frames.map_batches(
        Embed, fn_constructor_args=(args.model, args.weights), batch_size=64, compute=models, num_cpus=0.5, num_gpus=share
    )
    embedded.write_parquet(args.output)


if __name__ == "__main__":
    main()
