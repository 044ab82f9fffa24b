"""A table of how jobs scale, from one thread to all of the machine's CPUs."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Row, Side, command, medians
from helpers import COMMAND
from rows import written

import tenfold
from to_gguf import llama_folder


def thread_counts() -> list[int]:
    cpus = len(os.sched_getaffinity(0))
    return [1 << power for power in range(cpus.bit_length()) if 1 << power < cpus] + [cpus]


def jobs(threads: int) -> dict[str, Side]:
    source = written("L", ".safetensors")
    convert = partial(command, COMMAND, "--threads", threads, "convert")
    return {
        "L owned, .safetensors": partial(tenfold.load, source, threads=threads),
        "L to one .pt": convert(source, "out.pt"),
        "L to bfloat16, with checksums": convert(
            source, "out.safetensors", "--dtype", "bf16", "--checksum"
        ),
        "L to shards of 128 MiB": convert(source, "out/", "--max-shard-size", "128MiB"),
        "L to planes in .zt": convert(source, "out.zt", "--compress=planes"),
        "250 M weights to a Q4_K_M GGUF": convert(
            llama_folder(13), "out.gguf", "--quantize", "q4_k_m"
        ),
    }


def lines() -> Iterator[str]:
    counts = thread_counts()
    yield f"| job, in ms by threads | {' | '.join(map(str, counts))} |"
    yield "|---|" + "--:|" * len(counts)
    outputs = [Path("out" + ending) for ending in ("", ".pt", ".safetensors", ".zt", ".gguf")]
    for name, first in jobs(1).items():
        sides = {str(count): jobs(count)[name] for count in counts}
        times = medians(sides, Row(name, first, {}, first, outputs))
        yield f"| {name} | {' | '.join(f'{ms:.0f}' for ms in times.values())} |"
