"""Threads, memory and system features."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, peak_mib, python, ramp

import tenfold


def traced(options, *command):
    subprocess.run(["strace", "-f", "-qq", "-o", "trace", *options, *command], check=True)
    return Path("trace").read_text()


@pytest.mark.parametrize("cpus", [1, 2])
def test_the_thread_count_follows_the_cpus_that_the_process_may_use(cpus):
    tenfold.save({"a": ramp(4 << 20), "b": ramp(4 << 20)}, "m.npz")
    allowed = sorted(os.sched_getaffinity(0))[:cpus]
    pinned = ["taskset", "-c", ",".join(map(str, allowed)), COMMAND]
    trace = traced(["-e", "trace=clone,clone3"], *pinned, "verify", "m.npz")
    assert trace.count("CLONE_THREAD") == len(allowed) - 1


def test_a_file_that_will_be_synced_starts_for_the_disk_as_it_is_written():
    """Small tensors are written before large ones, wherever they are in the file."""
    code = """if True:
        import numpy as np, tenfold
        sizes = [8, 3 << 20] * 20 + [8]
        arrays = {f"w{i}": np.ones(size, "u1") for i, size in enumerate(sizes)}
        tenfold.save(arrays, "m.safetensors", sync=True, threads=1)
    """
    trace = traced(["-e", "trace=pwrite64,sync_file_range"], sys.executable, "-c", code)
    writes_after_the_last_hint = trace.rpartition("sync_file_range(")[2].count("pwrite64(")
    assert trace.count("sync_file_range(") >= 6
    assert writes_after_the_last_hint <= 4


def test_a_system_without_fallocate_huge_pages_or_direct_reads_gives_the_same_results():
    code = """if True:
        import os, numpy as np, tenfold
        w = np.arange(16 << 20, dtype="f4")
        tenfold.save({"w": w}, "m.safetensors", sync=True)
        os.posix_fadvise(os.open("m.safetensors", os.O_RDONLY), 0, 0, os.POSIX_FADV_DONTNEED)
        assert (tenfold.load("m.safetensors", copy=True)["w"] == w).all()
        assert (tenfold.load("m.safetensors")["w"] == w).all()
    """
    hints = "fallocate,madvise,sync_file_range"
    trace = traced(
        ["-e", f"trace={hints}", "-e", f"inject={hints}:error=EOPNOTSUPP"],
        sys.executable,
        "-c",
        code,
    )
    assert all(f"{call}(" in trace for call in hints.split(","))
    reopened = [f"-P/proc/self/fd/{number}" for number in range(4, 8)]
    trace = traced(
        [*reopened, "-e", "trace=openat", "-e", "inject=openat:error=EINVAL"],
        sys.executable,
        "-c",
        code,
    )
    # Where the folder is in memory, nothing is ever cold.
    assert "O_DIRECT" in trace or subprocess.getoutput("stat -f -c %T .") == "tmpfs"


def test_keeping_one_small_array_does_not_hold_the_models_memory():
    tenfold.save({f"w{i}": np.ones(1 << (8 + 2 * i), "f4") for i in range(10)}, "m.safetensors")
    code = """if True:
        import numpy, tenfold
        def resident(): return int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20
        before, arrays = resident(), tenfold.load("m.safetensors", copy=True)
        whole, kept = resident(), (arrays["w0"], arrays["w5"])
        del arrays
        print(whole - before, resident() - before)
    """
    whole, kept = map(int, python(code).split())
    assert whole > 340
    assert kept < 10


@pytest.mark.parametrize("options", [[], ["--compress=planes"], ["--quantize", "q8_0"]])
@pytest.mark.heavy
def test_memory_does_not_grow_with_a_tensor(options):
    peaks = []
    for rows in (1 << 10, 10 << 10):
        tenfold.save({"w": np.broadcast_to(ramp(4096), (rows, 4096))}, "m.pt")
        peaks.append(peak_mib("convert", "m.pt", "m.zt", "--force", *options))
    assert peaks[1] < peaks[0] + 8
