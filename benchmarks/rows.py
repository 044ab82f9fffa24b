"""The benchmark's rows. See docs/performance.md for the method."""

import functools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
import safetensors.torch
import torch
import ztensor
from harness import BUILD, Row, Seconds, Side, command, limit, self_timed
from helpers import COMMAND
from models import LOAD, SAVE, matrix, model, published_file, save_gguf
from servers import Server

import tenfold
from checkpoints import ZARR_LAYOUTS, consolidating, reading_zarr
from merging import blending, merging_adapter
from quantized import LIBRARIES, dequantizing_folder
from to_gguf import making_gguf

GGML = BUILD.parent / "llama/lib/libggml-base.so"
SCRIPTS = {
    "convert": "save_file(torch.load(sys.argv[1]), sys.argv[2])",
    "cast": "save_file({k: v.bfloat16() for k, v in load_file(sys.argv[1]).items()}, sys.argv[2])",
    "diff": "a, b = torch.load(sys.argv[1]), load_file(sys.argv[2])\n"
    "print([(k, (a[k] != b[k]).nonzero()) for k in a if not torch.equal(a[k], b[k])])",
    "stats": "for w in load_file(sys.argv[1]).values():\n"
    " w = w.float(); print(w.isnan().nonzero(), w.min(), w.max(), w.mean(), w.std())",
}

#: A job's name, and what makes its row. Making it may write large files.
Rows = Iterator[tuple[str, Callable[[str], Row]]]


def script(name: str, *arguments: Path) -> Side:
    imports = "import sys, torch\nfrom safetensors.torch import load_file, save_file\n"
    return command(sys.executable, "-c", imports + SCRIPTS[name], *arguments)


def written(kind: str, extension: str) -> Path:
    """The model as the format's own library saves it."""
    path = Path(kind + extension)
    if not path.exists():
        SAVE[extension](model(kind), path)
    return path


def touched(load: Callable[[], dict[str, Any]]) -> Side:
    """Also reads one element of every page."""

    def run() -> object:
        tensors = load()
        return tensors, [
            np.asarray(t).reshape(-1).view("u2")[::2048].sum() for t in tensors.values()
        ]

    return run


def mapped(kind: str, goal: float, cold: bool, name: str) -> Row:
    files = [written(kind, extension) for extension in (".safetensors", ".pt", ".gguf")]
    peers = {
        "safetensors": partial(safetensors.torch.load_file, files[0]),
        "torch": partial(torch.load, files[1], mmap=True),
        "gguf": lambda: {t.name: t.data for t in gguf.GGUFReader(files[2]).tensors},
    }
    ours = touched(partial(tenfold.load, files[0], "torch", copy=False))
    sides = {peer: (touched(load), goal) for peer, load in peers.items()}
    return Row(name, ours, sides, limit("touch", files[0]), cold=files if cold else [])


def owned(kind: str, extension: str, goal: float | None, cold: bool, name: str) -> Row:
    path, (peer, load) = written(kind, extension), LOAD[extension]
    ours = partial(tenfold.load, path, copy=True)
    return Row(
        name,
        ours,
        {peer: (partial(load, path), goal)},
        limit("direct" if cold else "read", path),
        cold=[path] * cold,
    )


def saving(kind: str, extension: str, goal: float, sync: bool, name: str) -> Row:
    out, tensors = Path("out" + extension), model(kind)

    def theirs() -> None:
        SAVE[extension](tensors, out)
        with open(out, "rb") as file:
            if sync:
                os.fsync(file.fileno())

    bare = limit("write", out, sum(a.nbytes for a in tensors.values()), *["sync"] * sync)
    ours = partial(tenfold.save, tensors, out, sync=sync)
    return Row(name, ours, {LOAD[extension][0]: (theirs, goal)}, bare, [out])


def converting(kind: str, name: str) -> Row:
    source, out = written(kind, ".pt"), Path("out.safetensors")
    peers = {"torch script": (script("convert", source, out), 10)}
    return Row(
        name, command(COMMAND, "convert", source, out), peers, limit("copy", source, out, 1), [out]
    )


def converting_with_cast(kind: str, name: str) -> Row:
    source, out = Path("wide.safetensors"), Path("out.safetensors")
    tenfold.save({k: v[: len(v) // 2] for k, v in model(kind).items()}, source, dtype="float32")
    ours = command(COMMAND, "convert", source, out, "--dtype", "bf16")
    return Row(
        name,
        ours,
        {"torch script": (script("cast", source, out), None)},
        limit("copy", source, out, 2),
        [out],
    )


def diffing(kind: str, name: str) -> Row:
    a, b = written(kind, ".pt"), Path("changed.safetensors")
    tensors = dict(model(kind))
    last = next(reversed(tensors))
    tensors[last] = tensors[last].copy()
    tensors[last].flat[-1] += 1
    tenfold.save(tensors, b)
    both = lambda: Seconds(limit("scan", a)() + limit("scan", b)())  # noqa: E731
    return Row(
        name,
        command(COMMAND, "diff", a, b, status=1),
        {"torch script": (script("diff", a, b), 5)},
        both,
    )


def summarising(kind: str, name: str) -> Row:
    path = Path("float8.safetensors")
    codes = np.tile(
        matrix(kind).astype(ml_dtypes.float8_e4m3fn).view("u1"), (16 if kind == "L" else 2, 1)
    )
    codes[-1, -1] = 0x7F
    tenfold.save({"w": codes.view(ml_dtypes.float8_e4m3fn)}, path)
    return Row(
        name,
        command(COMMAND, "stats", path),
        {"torch script": (script("stats", path), 5)},
        limit("scan", path),
    )


def casting(kind: str, source: torch.dtype, goal: float, name: str) -> Row:
    values = torch.from_numpy(matrix(kind)).to(source)
    tensor = tenfold.open(tenfold.save({"w": values}, None))["w"].astype("bfloat16", "round")
    return Row(
        name,
        tensor.numpy,
        {"torch": (values.bfloat16, goal)},
        limit("move", values.nbytes, tensor.nbytes, "fresh"),
    )


def blocks(kind: str, type: str) -> tuple[Path, np.ndarray, gguf.GGMLQuantizationType]:
    """No library here makes K blocks, and their speed does not depend on their content."""
    path, ggml_type = Path(f"{kind}.{type}.gguf"), gguf.GGMLQuantizationType[type]
    data = matrix(kind)
    if type.endswith("K"):
        shape = gguf.quant_shape_to_byte_shape(data.shape, ggml_type)
        data = np.random.default_rng(0).integers(8, 64, shape, "u1")
    elif type == "F16":
        data = data.astype("f2")
    elif type != "F32":
        data = gguf.quants.quantize(data, ggml_type)
    save_gguf({"w": (data, ggml_type)}, path)
    return path, data, ggml_type


def dequantizing(kind: str, type: str, name: str) -> Row:
    path, data, ggml_type = blocks(kind, type)
    tensor = tenfold.open(path.read_bytes())["w"].dequantize()
    peers = {"gguf": (partial(gguf.quants.dequantize, data, ggml_type), 15)}
    return Row(name, tensor.numpy, peers, limit("move", data.nbytes, tensor.nbytes, "fresh"))


def beside_ggml(job: str, path: Path, goal: float, bare: Side, name: str) -> Row:
    side = partial(self_timed, "beside_ggml")
    return Row(name, side("tenfold", job, path), {"ggml": (side(GGML, job, path), goal)}, bare)


def converting_blocks(kind: str, type: str, goal: float, name: str) -> Row:
    path, data, _ = blocks(kind, type)
    size = matrix(kind).nbytes * 34 // 128 if type == "F32" else matrix(kind).nbytes
    job = "quantize" if type == "F32" else "dequantize"
    return beside_ggml(job, path, goal, limit("move", data.nbytes, size, "used"), name)


def verifying(kind: str, name: str) -> Row:
    path = written(kind, ".zt")
    return Row(
        name,
        partial(tenfold.verify, path),
        {"ztensor": (partial(ztensor.verify, str(path)), 1)},
        limit("scan", path),
    )


def listing(kind: str, extension: str, goal: float, name: str) -> Row:
    path = written(kind, extension)
    peer = {
        ".safetensors": lambda: safetensors.safe_open(path, "np").keys(),
        ".zt": lambda: list(ztensor.open(str(path)).keys()),
    }[extension]
    header = limit("read", path, 100 * len(model(kind)))
    return Row(name, lambda: list(tenfold.open(path)), {LOAD[extension][0]: (peer, goal)}, header)


def streaming(kind: str, name: str) -> Row:
    """Each tensor is used and dropped, as by an engine's weight loader."""
    path = written(kind, ".safetensors")

    def theirs() -> None:
        with safetensors.safe_open(path, "np") as file:
            for key in file.offset_keys():
                file.get_tensor(key)

    def ours() -> None:
        for _ in tenfold.stream(path):
            pass

    return Row(name, ours, {"safetensors": (theirs, None)}, limit("scan", path))


def fetching_rows(type: str, job: str, name: str) -> Row:
    """The peer is the bare copy, or ggml's arithmetic. A million rows turn ms into ns a row."""
    path = blocks("L", type)[0]
    side = partial(self_timed, "row_fetch")
    bare = side(GGML, job, path)
    return Row(
        name,
        side("tenfold", job, path),
        {"memcpy" if job == "copy" else "ggml": (bare, None)},
        bare,
    )


def loading_small(extension: str, goal: float, name: str) -> Row:
    path, (peer, load) = written("S", extension), LOAD[extension]
    # Of these libraries only gguf maps by default, so there Tenfold maps too.
    if extension == ".gguf":
        load = lambda path: {t.name: t.data for t in gguf.GGUFReader(path).tensors}  # noqa: E731
    ours = partial(tenfold.load, path, copy=extension != ".gguf")
    return Row(name, ours, {peer: (partial(load, path), goal)}, limit("read", path))


def opening_vocabulary(from_python: bool, name: str) -> Row:
    path = Path("vocabulary.gguf")
    save_gguf({"w": np.ones(8, "f4")}, path, 150_000)
    if not from_python:
        return beside_ggml("open", path, 3, limit("scan", path), name)
    return Row(
        name,
        partial(tenfold.open, path),
        {"gguf": (partial(gguf.GGUFReader, path), 200)},
        limit("scan", path),
    )


def starting(name: str) -> Row:
    def mean_of_many(*words: object) -> Side:
        def run() -> Seconds:
            loop = f"for i in $(seq 200); do {' '.join(map(str, words))}; done"
            start = time.perf_counter()
            subprocess.run(["sh", "-ec", loop], stdout=subprocess.DEVNULL, check=True)
            return Seconds((time.perf_counter() - start) / 200)

        return run

    tenfold.save({"w": np.ones(8)}, "small.safetensors")
    trivial = mean_of_many(BUILD / "benchmarks/benchmark_trivial")
    return Row(
        name,
        mean_of_many(COMMAND, "ls", "small.safetensors"),
        {"trivial C++": (trivial, 0.2)},
        trivial,
    )


def decoding(name: str) -> Row:
    for method in ("planes", "zstd"):
        tenfold.convert(published_file(), f"{method}.zt", compress=method, force=True)
    size = published_file().stat().st_size
    ratios = [f"{size / Path(f'{method}.zt').stat().st_size:.3f}" for method in ("planes", "zstd")]
    peers = {f"our zstd, ratio {ratios[1]}": (partial(tenfold.verify, "zstd.zt"), 2)}
    return Row(
        f"{name}, ratio {ratios[0]}",
        partial(tenfold.verify, "planes.zt"),
        peers,
        limit("scan", "planes.zt"),
    )


def fetching(kind: str, extension: str, converts: bool, name: str) -> Row:
    path, out = written(kind, extension), Path("out.safetensors")
    url = f"{slow_server().url}/{path}"
    ours = partial(tenfold.convert, url, out) if converts else partial(tenfold.load, url)
    one_stream = command("curl", "-sf", "-o", "/dev/null", url)
    return Row(name, ours, {"curl, one stream": (one_stream, 4)}, limit("read", path), [out])


@functools.cache
def slow_server() -> Server:
    return Server(".", delay=0.02, rate=100e6).__enter__()


def of_a_model(kind: str) -> Rows:
    yield "mapped and touched", partial(mapped, kind, 0.9, False)
    goals = {
        ".safetensors": 6,
        ".pt": 6,
        ".npz": 6,
        ".h5": 2.5,
        ".onnx": 15,
        ".gguf": None,
        ".zt": 1,
    }
    for extension, goal in goals.items():
        yield f"owned, {extension}", partial(owned, kind, extension, goal, False)
    yield "cold, mapped and touched", partial(mapped, kind, 1.8, True)
    for extension in (".safetensors", ".h5"):
        yield f"cold, owned, {extension}", partial(owned, kind, extension, 1.8, True)
    for extension, goal in {".safetensors": 1.2, ".pt": 2, ".npz": 2.5, ".zt": 1}.items():
        yield f"save, {extension}", partial(saving, kind, extension, goal, False)
    yield "save and sync, .safetensors", partial(saving, kind, ".safetensors", 1.8, True)
    yield "stream, .safetensors", partial(streaming, kind)
    yield "list, .zt", partial(listing, kind, ".zt", 1)
    yield "verify, .zt", partial(verifying, kind)
    yield ".pt to safetensors, process", partial(converting, kind)
    yield "convert float32 to bfloat16, process", partial(converting_with_cast, kind)
    yield "diff finds one element, process", partial(diffing, kind)
    yield "stats finds one float8 NaN, process", partial(summarising, kind)
    yield "cast float32 to bfloat16", partial(casting, kind, torch.float32, 1.5)
    yield "cast float8 to bfloat16", partial(casting, kind, torch.float8_e4m3fn, 12)
    for type, goal in {"Q4_0": 1.1, "Q8_0": 1.1, "Q4_K": 1.1, "Q6_K": 3}.items():
        if kind == "L" or not type.endswith("K"):
            yield f"dequantize {type}", partial(dequantizing, kind, type)
            yield f"dequantize {type}, C++", partial(converting_blocks, kind, type, goal)
    yield "quantize Q8_0, C++", partial(converting_blocks, kind, "F32", 5)


def rows() -> Rows:
    yield from ((f"L {name}", make) for name, make in of_a_model("L"))
    yield "L over HTTP, load .safetensors", partial(fetching, "L", ".safetensors", False)
    yield "L over HTTP, .pt to safetensors", partial(fetching, "L", ".pt", True)
    yield "250 M weights to a Q4_K_M GGUF, process", partial(making_gguf, "q4_k_m")
    for scheme in LIBRARIES:
        yield f"{scheme} folder to bfloat16, process", partial(dequantizing_folder, scheme)
    yield "merge a rank-16 LoRA into 1 GiB, process", merging_adapter
    yield "blend three models of 1 GiB, process", blending
    for axis, cut in enumerate(["row", "column"]):
        yield f"DCP of {cut} shards to one file, process", partial(consolidating, axis)
    for layout in ZARR_LAYOUTS:
        yield f"load Zarr, {layout}", partial(reading_zarr, layout)
    for type, job in [
        ("F16", "copy"),
        ("F16", "dequantize"),
        ("Q8_0", "dequantize"),
        ("Q4_K", "dequantize"),
    ]:
        yield f"{job} a million rows of {type}, C++", partial(fetching_rows, type, job)
    yield "S list, .safetensors", partial(listing, "S", ".safetensors", 4)
    for extension, goal in {".safetensors": 5, ".pt": 10, ".npz": 10, ".gguf": 10}.items():
        yield f"S load, {extension}", partial(loading_small, extension, goal)
    yield "S save, .safetensors", partial(saving, "S", ".safetensors", 3, False)
    yield "open a GGUF of 150,000 tokens", partial(opening_vocabulary, True)
    yield "open a GGUF of 150,000 tokens, C++", partial(opening_vocabulary, False)
    yield "ls of a small file, process", starting
    yield from ((f"SmolLM2 {name}", make) for name, make in of_a_model("SmolLM2"))
    yield "SmolLM2 decode bfloat16 planes", decoding
