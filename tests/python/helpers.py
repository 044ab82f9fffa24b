"""What the tests share."""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / os.environ.get("TENFOLD_PRESET", "dev")
COMMAND = Path(os.environ.get("TENFOLD_COMMAND", BUILD / "tenfold"))
# A sanitizer's runtime. Python needs it to load the extension, and it hangs some other programs.
SANITIZER = os.environ.pop("LD_PRELOAD", "") if BUILD.name.endswith("san") else ""

SMALL_FLOATS = [
    "float4_e2m1fn",
    "float6_e2m3fn",
    "float6_e3m2fn",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float16",
    "bfloat16",
]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMPY_TYPES = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]
TORCH_TYPES = [*NUMPY_TYPES, *(name for name in SMALL_FLOATS if name.startswith(("float8", "b")))]


def dtype_of(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def ramp(*shape, dtype="float32"):
    return np.arange(1, 1 + int(np.prod(shape))).astype(dtype_of(dtype)).reshape(shape)


def assert_same(got, want):
    """Equal in dtype, shape and bits. Dicts must have the same keys."""
    if isinstance(want, dict):
        assert sorted(got) == sorted(want)
        for name in want:
            assert_same(got[name], want[name])
        return
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape
    if want.dtype.kind in "OUST":
        assert got.tolist() == want.tolist()
    elif want.dtype.isalignedstruct:  # NumPy does not keep the padding between fields.
        assert (got.dtype, got.tolist()) == (want.dtype, want.tolist())
    else:
        assert got.dtype == want.dtype
        assert got.tobytes() == want.tobytes()


def assert_same_torch(got, want):
    import torch

    assert sorted(got) == sorted(want)
    for name, tensor in want.items():
        assert (got[name].dtype, got[name].shape) == (tensor.dtype, tensor.shape), name
        bits = [t.contiguous().reshape(-1).view(torch.uint8) for t in (got[name], tensor)]
        assert torch.equal(*bits), name


def run(*command, **options):
    """What a program prints, which must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cli(*arguments, status=0, **options):
    command = [COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == status, done.stderr
    return done


def cli_json(*arguments, status=0):
    return json.loads(cli(*arguments, "--json", status=status).stdout)


def peak_mib(*arguments):
    """The most memory that the command held."""
    command = ["time", "-f", "%M", COMMAND, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) / 1024


def python(code):
    env = os.environ | {"LD_PRELOAD": SANITIZER} if SANITIZER else None
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=env)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def raw_safetensors(path, header, data=b"", hole=0):
    """A file with exactly this header. `hole` adds that many zeros, which take no disk."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text + data)
        file.truncate(file.tell() + hole)
    return path


def entry(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def flip_bit(path, offset):
    data = bytearray(Path(path).read_bytes())
    data[offset] ^= 1
    Path(path).write_bytes(data)


def run_onnx(path, inputs):
    import onnxruntime

    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return dict(enumerate(session.run(None, dict(zip(names, inputs, strict=True)))))


def assert_survives_external_data(model, inputs, folder):
    """Its weights go out and come back in, and ONNX Runtime gives the same outputs each time."""
    outside, inside = folder / "outside.onnx", folder / "inside.onnx"
    cli("convert", model, outside, "--external-data")
    cli("convert", outside, inside, "--inline-data")
    assert outside.stat().st_size < inside.stat().st_size / 2
    want = run_onnx(model, inputs)
    assert_same(run_onnx(outside, inputs), want)
    (folder / "outside.onnx.data").unlink()
    assert_same(run_onnx(inside, inputs), want)


def write_gguf(path, tensors, prepare=lambda writer: None, **options):
    """By the gguf package. A tensor is an array, or its blocks and their type."""
    import gguf

    writer = gguf.GGUFWriter(path, "llama", **options)
    prepare(writer)
    for name, value in tensors.items():
        data, kind = value if isinstance(value, tuple) else (value, None)
        writer.add_tensor(name, data.copy(), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def torch_values(tensor):
    """What a torch tensor of any layout stands for, as a NumPy array."""
    import torch

    dense = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    flat = (
        dense.resolve_conj().resolve_neg().reshape(-1).clone(memory_format=torch.contiguous_format)
    )
    dtype = dtype_of(str(dense.dtype).removeprefix("torch."))
    return flat.view(torch.uint8).numpy().view(dtype).reshape(dense.shape)


def logical(tensor):
    """The same for one of ours."""
    if "sparse" in tensor.layout:
        return tensor.densify().numpy()
    return (
        tensor if tensor.layout in ("dense", "tenfold.nested/1") else tensor.dequantize()
    ).numpy()


def compile_with_pkg_config(prefix, compiler, source):
    (pc,) = prefix.rglob("tenfold.pc")
    flags = run("pkg-config", "--cflags", "--libs", pc).split()
    run(*compiler.split(), source, *flags, f"-Wl,-rpath,{pc.parents[1]}", "-o", "program")
