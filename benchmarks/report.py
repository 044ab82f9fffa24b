"""Results as lines of a table, and as a chart."""

import html
import math

from harness import Result

#: The rows of the chart: how a job's name starts, its peer, and its label.
HEADLINES = [
    ("250 M weights", "llama.cpp's two steps", "Model to a Q4_K_M GGUF"),
    ("GPTQ folder", "GPTQModel", "Dequantize GPTQ"),
    ("merge a rank-16", "peft", "Merge a LoRA"),
    ("DCP of row", "dcp_to_torch", "FSDP checkpoint to one file"),
    ("L .pt to safetensors", "torch script", ".pt to safetensors"),
    ("L diff", "torch script", "Find one changed value"),
    ("L owned, .safetensors", "safetensors", "Load into NumPy"),
]


def figure(number: float) -> str:
    return f"{number:.{max(0, 2 - math.floor(math.log10(number)))}f}"


def table_line(result: Result) -> str:
    goal = (
        "" if result.goal is None else f"{result.goal:g}×{' missed' * (result.ratio < result.goal)}"
    )
    times = figure(result.ours), result.peer, figure(result.theirs), figure(result.limit)
    return f"| {result.job} | {' | '.join(times)} | {figure(result.ratio)}× | {goal} |"


def chart(results: list[Result]) -> str:
    """A bar for each headline. The colours suit a light page and a dark one."""
    bars = [
        (words, result)
        for start, peer, words in HEADLINES
        for result in results
        if result.job.startswith(start) and result.peer == peer
    ]
    scale = 300 / max(result.ratio for _, result in bars)
    parts = []
    for i, (words, result) in enumerate(bars):
        y, width = 4 + 22 * i, round(scale * result.ratio)
        label = html.escape(f"{result.ratio:.0f}× as fast as {result.peer}")
        parts.append(f'<text x="190" y="{y + 12}" text-anchor="end">{words}</text>')
        parts.append(f'<rect x="200" y="{y}" width="{width}" height="16" fill="#4a82d6"/>')
        parts.append(f'<text x="{206 + width}" y="{y + 12}">{label}</text>')
    size = f'width="720" height="{22 * len(bars) + 4}" font-family="sans-serif" font-size="13"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} fill="#768390">', *parts, "</svg>\n"]
    )
