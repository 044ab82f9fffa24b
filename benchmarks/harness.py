"""Times the sides of a row in turn, so that drift in the machine hits them alike."""

import gc
import mmap
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

BUILD = Path(__file__).resolve().parents[1] / "build/dev"
RUNS = 3

Side = Callable[[], object]


class Seconds(float):
    """What a side returns if it has timed itself."""


@dataclass
class Row:
    name: str
    ours: Side
    #: Each with the ratio that Tenfold aims for, or None.
    peers: dict[str, tuple[Side, float | None]]
    limit: Side
    #: Files and folders that the sides write, removed before each run.
    outputs: list[Path] = field(default_factory=list)
    #: Files that are dropped from the page cache before each run.
    cold: list[Path] = field(default_factory=list)


class Result(NamedTuple):
    """Times are medians, in milliseconds."""

    job: str
    ours: float
    peer: str
    theirs: float
    limit: float
    goal: float | None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def command(*words: object, status: int = 0) -> Side:
    def run() -> bytes:
        done = subprocess.run(list(map(str, words)), capture_output=True)
        assert done.returncode == status, done.stderr.decode()
        return done.stdout

    return run


def self_timed(program: str, *words: object) -> Side:
    run = command(BUILD / f"benchmarks/benchmark_{program}", *words)
    return lambda: Seconds(run())


def limit(*words: object) -> Side:
    return self_timed("limit", *words)


def wake_memory() -> None:
    """A virtual machine takes idle pages back, and they are then many times slower to touch."""
    with mmap.mmap(-1, 5 << 29, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as block:
        block.madvise(mmap.MADV_HUGEPAGE)
        block[::4096] = bytes(len(block) // 4096)


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def time_once(side: Side, row: Row) -> float:
    remove(row.outputs)
    os.sync()
    for path in row.cold:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    wake_memory()
    start = time.perf_counter()
    result = side()
    elapsed = time.perf_counter() - start
    return result if isinstance(result, Seconds) else elapsed


def medians(sides: dict[str, Side], row: Row) -> dict[str, float]:
    """In milliseconds, after one run to warm up."""
    # Otherwise a side's collections would go through every object that the benchmark holds.
    gc.collect()
    gc.freeze()
    runs = [{name: time_once(side, row) for name, side in sides.items()} for _ in range(RUNS + 1)]
    return {name: 1000 * statistics.median(run[name] for run in runs[1:]) for name in sides}


def measure(row: Row) -> list[Result]:
    sides = {"ours": row.ours, "limit": row.limit} | {k: side for k, (side, _) in row.peers.items()}
    ms = medians(sides, row)
    return [
        Result(row.name, ms["ours"], peer, ms[peer], ms["limit"], goal)
        for peer, (_, goal) in row.peers.items()
    ]
