"""Draws the results of compare.py as bars, with one panel for each file of results.

Usage: chart.py OUT.svg TITLE=RESULTS.json...
"""

import json
import statistics
import sys
from pathlib import Path

from matplotlib import pyplot

OUR_COLOUR = "#0b6e99"
PEER_COLOUR = "#b4bcc2"
TEXT_COLOUR = "#333333"

output = sys.argv[1]
panels = {}
for argument in sys.argv[2:]:
    title, path = argument.split("=", 1)
    panels[title] = json.loads(Path(path).read_text())

# A fixed hash salt, and no date in the metadata, make the same results give the same SVG file.
pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "text.color": TEXT_COLOUR})
figure, all_axes = pyplot.subplots(1, len(panels), figsize=(5.2 * len(panels), 6.4), squeeze=False, layout="constrained")
for axes, (title, jobs) in zip(all_axes[0], panels.items(), strict=True):
    y = 0.0
    for job, results in jobs.items():
        rates = {name: statistics.median(run["rate"] for run in runs) for name, runs in results.items()}
        axes.text(0, y, job, weight="bold", va="center")
        for name, rate in rates.items():
            y += 1
            share = rate / max(rates.values())
            axes.barh(y, share, color=OUR_COLOUR if name == "vidinfer" else PEER_COLOUR)
            axes.text(-0.02, y, name, ha="right", va="center")
            axes.text(share + 0.02, y, f"{rate:,.0f}", va="center")
        y += 1.5
    axes.set(xlim=(-0.4, 1.15), ylim=(y - 0.5, -1), title=f"{title}: tensors a second")
    axes.axis("off")
figure.savefig(output, metadata={"Date": None} if output.endswith(".svg") else None)
