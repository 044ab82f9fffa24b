"""Times the sides of a row in turn, so that drift in the machine hits them alike."""

import gc
import mmap
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build/dev"
RUNS = 5

Side = Callable[[], object]


class Seconds(float):
    """What a side returns if it has timed itself."""


@dataclass
class Row:
    name: str
    ours: Side
    peers: dict[str, Side]
    limit: Side | None = None
    #: Files that the sides write, removed before each run.
    outputs: list[Path] = field(default_factory=list)


def command(*words: object) -> Side:
    return lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True)


def limit(*words: object) -> Side:
    run = command(BUILD / "benchmarks/benchmark_limit", *words)
    return lambda: Seconds(run().stdout)


def wake_memory() -> None:
    """A virtual machine takes idle pages back, and they are then many times slower to touch."""
    with mmap.mmap(-1, 3 << 30, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as block:
        block.madvise(mmap.MADV_HUGEPAGE)
        block[::4096] = bytes(len(block) // 4096)


def time_once(side: Side, outputs: list[Path]) -> float:
    for path in outputs:
        path.unlink(missing_ok=True)
    os.sync()
    gc.collect()
    wake_memory()
    start = time.perf_counter()
    result = side()
    elapsed = time.perf_counter() - start
    return result if isinstance(result, Seconds) else elapsed


def measure(row: Row) -> list[str]:
    """Lines of a Markdown table, with medians after one run to warm up."""
    sides = {"ours": row.ours, **row.peers} | ({"limit": row.limit} if row.limit else {})
    runs = [
        {name: time_once(side, row.outputs) for name, side in sides.items()}
        for _ in range(RUNS + 1)
    ]
    ms = {name: 1000 * statistics.median(run[name] for run in runs[1:]) for name in sides}
    floor = f"{ms['limit']:.0f}" if row.limit else ""
    return [
        f"| {row.name} | {ms['ours']:.1f} | {peer} | {ms[peer]:.1f} | {floor} "
        f"| {ms[peer] / ms['ours']:.1f}× |"
        for peer in row.peers
    ]
