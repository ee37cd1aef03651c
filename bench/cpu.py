"""1080p to 640x640 f32 without a GPU, beside FFmpeg's filters. Whole processes, in turn."""

import statistics

from common import CPU, FFMPEG, FRAMES, LETTERBOX, VIDINFER, looped, measure

LOOPS, ROUNDS = 4, 7

clip = looped(LOOPS)
ffmpeg = [FFMPEG, "-v", "error", "-i", clip]
letterbox = "scale=640:360:flags=bilinear,{}pad=640:640:0:140:0x727272,format=gbrpf32le"
contenders = {
    "ffmpeg, decoding alone": [*ffmpeg, "-f", "null", "-"],
    "ffmpeg scale,pad,format": [*ffmpeg, "-vf", letterbox.format(""), "-f", "null", "-"],
    # Padding in RGB spares FFmpeg a slow conversion from YUV to floats.
    "ffmpeg scale,format,pad,format": [*ffmpeg, "-vf", letterbox.format("format=gbrp,"), "-f", "null", "-"],
    "vidinfer": [VIDINFER, "tensor", clip, "-o", "-", *LETTERBOX, "--decode", "software", "--device", CPU],
}
rates: dict[str, list[float]] = {name: [] for name in contenders}
for _ in range(ROUNDS):
    for name, command in contenders.items():
        rates[name].append(LOOPS * FRAMES / measure(command).seconds)
for name, runs in rates.items():
    print(f"{name:32} {statistics.median(runs):6.0f} frames/s ({min(runs):.0f} to {max(runs):.0f})")
