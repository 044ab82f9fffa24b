"""The benchmark's rows. See docs/performance.md for the method."""

import functools
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
import ztensor
import ztensor.numpy
from harness import BUILD, Row, command, limit, measure

import tenfold

TORCH_SCRIPT = """
import sys, torch
from safetensors.torch import load_file, save_file
save_file({k: v.to(torch.bfloat16) for k, v in load_file(sys.argv[1]).items()}, sys.argv[2])
"""
WRITERS: dict[str, Callable[[dict[str, Any], Path], object]] = {
    ".safetensors": safetensors.numpy.save_file,
    ".npz": lambda tensors, path: np.savez(path, **tensors),
    ".zt": ztensor.numpy.save_file,
}


@functools.cache
def model(kind: str) -> dict[str, Any]:
    """L and L32 are 1 GiB in 150 tensors; S is 50,000 tensors of 1 KiB."""
    count, shape, dtype = {
        "L": (150, (1748, 2048), "f2"),
        "L32": (150, (1748, 1024), "f4"),
        "S": (50_000, (16, 32), "f2"),
    }[kind]
    values = np.random.default_rng(0).standard_normal((count, *shape), "f4").astype(dtype)
    return {f"model.layers.{i}.weight": tensor.copy() for i, tensor in enumerate(values)}


@functools.cache
def written(folder: Path, kind: str, extension: str) -> Path:
    """The model as the format's own library saves it."""
    path = folder / (kind + extension)
    WRITERS[extension](model(kind), path)
    return path


def touch(tensors: dict[str, torch.Tensor]) -> object:
    """Reads one element of every page."""
    return tensors, [tensor.view(-1)[::2048].sum() for tensor in tensors.values()]


def rows(folder: Path) -> Iterator[Row]:
    file = functools.partial(written, folder)
    out = {extension: folder / f"out{extension}" for extension in WRITERS}
    outputs = list(out.values())
    result = out[".safetensors"]

    def in_l32(make: Callable[[Path], Any]) -> Callable[[], object]:
        return lambda: make(file("L32", ".safetensors"))()

    yield Row(
        "convert 1 GiB float32 to bfloat16, whole process",
        in_l32(lambda path: command(BUILD / "tenfold", "convert", path, result, "--dtype", "bf16")),
        {
            "torch script": in_l32(
                lambda path: command(sys.executable, "-c", TORCH_SCRIPT, path, result)
            )
        },
        in_l32(lambda path: limit("copy", path, result, 2)),
        outputs,
    )
    yield Row(
        "L load, mapped and touched",
        lambda: touch(tenfold.load(file("L", ".safetensors"), "torch")),
        {"safetensors": lambda: touch(safetensors.torch.load_file(file("L", ".safetensors")))},
    )
    readers = {
        ".safetensors": ("safetensors", safetensors.numpy.load_file),
        ".npz": ("numpy", lambda path: dict(np.load(path))),
        ".zt": ("ztensor", lambda path: ztensor.numpy.load_file(path, copy=True)),
    }
    for extension, (peer, read) in readers.items():
        source = functools.partial(file, "L", extension)
        yield Row(
            f"L load, owned, {extension}",
            lambda source=source: tenfold.load(source(), copy=True),
            {peer: lambda source=source, read=read: read(source())},
            lambda source=source: limit("read", source())(),
        )
    for extension, (peer, _) in readers.items():
        yield Row(
            f"L save, {extension}",
            lambda path=out[extension]: tenfold.save(model("L"), path),
            {peer: lambda path=out[extension]: WRITERS[path.suffix](model("L"), path)},
            outputs=outputs,
        )
    yield Row(
        "L verify, .zt",
        lambda: tenfold.verify(file("L", ".zt")),
        {"ztensor": lambda: ztensor.verify(str(file("L", ".zt")))},
    )
    yield Row(
        "S list, .safetensors",
        lambda: list(tenfold.open(file("S", ".safetensors"))),
        {"safetensors": lambda: safetensors.safe_open(file("S", ".safetensors"), "np").keys()},
    )
    for extension in (".safetensors", ".npz"):
        peer, read = readers[extension]
        source = functools.partial(file, "S", extension)
        yield Row(
            f"S load, {extension}",
            lambda source=source: tenfold.load(source()),
            {peer: lambda source=source, read=read: read(source())},
        )
    yield Row(
        "S save, .safetensors",
        lambda: tenfold.save(model("S"), result),
        {"safetensors": lambda: safetensors.numpy.save_file(model("S"), result)},
        outputs=outputs,
    )


def main(words: list[str]) -> None:
    print("| job | Tenfold (ms) | peer | peer (ms) | limit (ms) | ratio |")
    print("|---|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for row in rows(Path(folder)):
            if not words or any(word in row.name for word in words):
                print(*measure(row), sep="\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
