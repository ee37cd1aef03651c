"""Answers a question about a video with SmolVLM2. It needs torch, torchvision, transformers 5.27 and num2words."""

import argparse

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import VideoMetadata

import vidinfer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("question")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct", help="a SmolVLM2 on the hub")
    parser.add_argument("--count", type=int, help="how many frames to show it (default: the processor's own choice)")
    args = parser.parse_args()
    device, dtype = ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)

    # vidinfer does the work of the model's video processor, and leaves the tensor on the device.
    clip = vidinfer.read_clip(args.video, processor=f"hf:{args.model}", count=args.count, device=device, dtype=dtype)

    # transformers only writes the prompt. That has each frame's time, which is its number at 1 frame a second.
    processor = AutoProcessor.from_pretrained(args.model)
    duration = vidinfer.probe(args.video, exact=True).duration
    facts = VideoMetadata(len(clip.frames), fps=1, frames_indices=clip.times, duration=duration)
    message = {"role": "user", "content": [{"type": "video"}, {"type": "text", "text": args.question}]}
    prompt = processor.apply_chat_template([message], add_generation_prompt=True)
    prompt = prompt.replace(processor.video_token, processor.replace_video_token({"video_metadata": [facts]}, 0), 1)
    tokens = processor.tokenizer(prompt, add_special_tokens=False, return_tensors="pt").to(device)

    model = AutoModelForImageTextToText.from_pretrained(args.model, dtype=dtype).to(device)
    answer = model.generate(**tokens, pixel_values=torch.from_dlpack(clip)[None], do_sample=False, max_new_tokens=64)
    print(processor.decode(answer[0, tokens["input_ids"].shape[1] :], skip_special_tokens=True).strip())


if __name__ == "__main__":
    main()
