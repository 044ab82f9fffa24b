"""llama.cpp's programs and its converter, as scripts/llama-cpp installs them."""

import ctypes
import functools
import json
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
from helpers import ROOT

import tenfold

HOME = ROOT / "build/llama"
CONVERTER = HOME / "source/convert_hf_to_gguf.py"


def run(program, *arguments):
    command = [HOME / "bin" / f"llama-{program}", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=300)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-3000:]
    return done.stdout.decode()


def convert(folders):
    """Writes each folder's GGUF beside it, in one process, since the converter is slow to start."""
    code = f"""
import json, runpy, sys
sys.path.insert(0, {str(CONVERTER.parent)!r})
for folder in sys.argv[1:]:
    config = json.load(open(folder + "/config.json"))
    dtype = config.get("dtype", config.get("torch_dtype")).replace("loat", "")
    sys.argv = ["convert", folder, "--outfile", folder + ".gguf", "--outtype", dtype]
    runpy.run_path({str(CONVERTER)!r}, run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", code, *folders], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def tokens_and_logits(model, text):
    run(
        "results",
        "-m",
        model,
        "-p",
        text,
        "-o",
        "results.gguf",
        "-c",
        256,
        "-fa",
        "off",
        "-ctk",
        "f32",
        "-ctv",
        "f32",
    )
    tokens, logits = (np.array(tensor.data) for tensor in gguf.GGUFReader("results.gguf").tensors)
    return tokens.tolist(), logits.reshape(len(tokens), -1)


def tokenize(model, text):
    Path("prompt.txt").write_bytes(text.encode())
    return json.loads(
        run("tokenize", "-m", model, "-f", "prompt.txt", "--ids", "--no-escape", "--log-disable")
    )


@functools.cache
def ggml():
    library = ctypes.CDLL(HOME / "lib/libggml-base.so")
    library.ggml_quantize_chunk.argtypes = [
        ctypes.c_int,
        *[ctypes.c_void_p] * 2,
        *[ctypes.c_int64] * 3,
        ctypes.c_void_p,
    ]
    return library


def quantize(rows, kind, importance=None):
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.zeros((rows.size // elements, size), "u1")
    weights = None if importance is None else importance.ctypes.data
    ggml().ggml_quantize_chunk(kind, rows.ctypes.data, blocks.ctypes.data, 0, *rows.shape, weights)
    return blocks


def keys_of(path):
    """Those that matter to llama.cpp. The gguf package would take seconds for a vocabulary."""
    archive = tenfold.open(path)
    wanted = ("general.architecture", "general.file_type", "general.quantization_version")
    return {
        k: v for k, v in archive.metadata.items() if k in wanted or not k.startswith("general.")
    }


def types_of(path):
    """The type of each key, or of its elements, as ggml reads it."""

    class Parameters(ctypes.Structure):
        _fields_ = [("no_alloc", ctypes.c_bool), ("context", ctypes.c_void_p)]

    library = ggml()
    library.gguf_init_from_file.restype = ctypes.c_void_p
    library.gguf_get_key.restype = ctypes.c_char_p
    file = ctypes.c_void_p(library.gguf_init_from_file(bytes(Path(path)), Parameters(True, None)))
    assert file
    types = {}
    for i in map(ctypes.c_int64, range(library.gguf_get_n_kv(file))):
        kind = library.gguf_get_kv_type(file, i)
        is_array = kind == gguf.GGUFValueType.ARRAY
        types[library.gguf_get_key(file, i).decode()] = (
            kind,
            is_array and library.gguf_get_arr_type(file, i),
        )
    library.gguf_free(file)
    return types


def differences(ours, theirs):
    """The keys and tensors in which two files differ."""
    a, b = keys_of(ours), keys_of(theirs)
    names = {
        key for key in a | b if key not in a or key not in b or not np.array_equal(a[key], b[key])
    }
    types = [types_of(path) for path in (ours, theirs)]
    names |= {key for key in a.keys() & b.keys() if types[0][key] != types[1][key]}
    a, b = (
        {
            name: (
                t.layout,
                t.dtype,
                [n for n in t.shape if n != 1],
                t.parts["data"].numpy().tobytes(),
            )
            for name, t in tenfold.open(path).items()
        }
        for path in (ours, theirs)
    )
    return sorted(names | {name for name in a | b if a.get(name) != b.get(name)})
