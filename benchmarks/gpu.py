"""Races loads to a GPU against other loaders and a bare pinned copy. Run it beside the wheel:

pip install dist/*.whl instanttensor fastsafetensors runai-model-streamer -r requirements-dev.txt
python benchmarks/gpu.py
"""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType

import safetensors.torch
import torch
from harness import Row, Side, measure
from models import model

import tenfold
import tenfold.safetensors
from report import table_line

DEVICE = "cuda:0"

Tensors = dict[str, torch.Tensor]


def finished(side: Side) -> Side:
    def run() -> object:
        result = side()
        torch.cuda.synchronize(DEVICE)
        return result

    return run


def by_instanttensor(path: Path) -> Tensors:
    import instanttensor

    with instanttensor.safe_open(str(path), "pt", DEVICE) as file:
        return dict(file.tensors())


def by_fastsafetensors(path: Path) -> Tensors:
    import fastsafetensors

    with fastsafetensors.fastsafe_open(str(path), device=DEVICE, nogds=True) as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def by_runai(path: Path) -> Tensors:
    import runai_model_streamer

    with runai_model_streamer.SafetensorsStreamer() as streamer:
        streamer.stream_file(str(path))
        return {name: tensor.to(DEVICE) for name, tensor in streamer.get_tensors()}


def one_at_a_time(package: ModuleType, path: Path) -> Tensors:
    """As transformers loads."""
    with package.safe_open(path, "pt", DEVICE) as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


PEERS: dict[str, Callable[[Path], Tensors]] = {
    "InstantTensor": by_instanttensor,
    "fastsafetensors": by_fastsafetensors,
    "Run:ai": by_runai,
    "safetensors": partial(one_at_a_time, safetensors),
}
OURS: dict[str, Callable[[Path], Tensors]] = {
    "load": lambda path: tenfold.load(path, "torch", device=DEVICE),
    "stream": lambda path: dict(tenfold.stream(path, "torch", device=DEVICE)),
    "the stand-in, one at a time": partial(one_at_a_time, tenfold.safetensors),
}


def rows_of(kind: str) -> Iterator[Row]:
    """The limit is one copy of as many bytes, from pinned memory."""
    source, target = Path(f"{kind}.safetensors"), Path("out.safetensors")
    tenfold.save(model(kind), source)
    tensors = safetensors.torch.load_file(source, DEVICE)
    for load in (*OURS.values(), *PEERS.values()):
        loaded = load(source)
        assert all(torch.equal(loaded.pop(name), tensor) for name, tensor in tensors.items())
    size = sum(tensor.nbytes for tensor in tensors.values())
    pinned = torch.zeros(size, dtype=torch.uint8, pin_memory=True)
    memory = pinned.to(DEVICE)
    upload = finished(lambda: memory.copy_(pinned, non_blocking=True))

    peers = {name: (finished(partial(load, source)), 1.0) for name, load in PEERS.items()}
    for job, load in OURS.items():
        ours = finished(partial(load, source))
        yield Row(f"{kind}: {job}", ours, peers | {"a pinned copy": (upload, 0.9)}, upload)
        yield Row(f"{kind}: {job}, cold", ours, peers, upload, cold=[source])
    narrow = finished(partial(tenfold.load, source, "torch", torch.bfloat16, DEVICE))
    cast = finished(lambda: [each.bfloat16() for each in PEERS["safetensors"](source).values()])
    yield Row(f"{kind}: as bfloat16", narrow, {"safetensors": (cast, None)}, upload)
    yield Row(
        f"{kind}: save from a GPU",
        lambda: tenfold.save(tensors, target),
        {"safetensors": (lambda: safetensors.torch.save_file(tensors, target), None)},
        finished(lambda: pinned.copy_(memory, non_blocking=True)),
        outputs=[target],
    )


def main() -> None:
    if not torch.cuda.is_available():
        print("skipped: torch finds no GPU")
        return
    print(torch.cuda.get_device_name(DEVICE), end="\n\n")
    print("| job | Tenfold (ms) | peer | peer (ms) | pinned copy (ms) | ratio | goal |")
    print("|---|--:|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory(dir=".") as folder, contextlib.chdir(folder):
        for kind in ("L", "S"):
            for row in rows_of(kind):
                print(*map(table_line, measure(row)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
