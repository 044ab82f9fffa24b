"""Makes the fuzzer's first inputs of the small files and folders under some folders.

python seeds.py OUT FOLDER...
"""

import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path

MOST_BYTES = 140_000
#: A folder with one of these is also packed whole, as folder.h describes.
MARKS = [
    "zarr.json",
    ".zarray",
    ".zgroup",
    "_METADATA",
    "_CHECKPOINT_METADATA",
    "latest",
    "*.index",
]
MARKS += ["*.distcp", "shard-*", "*rank_0.pt", "0.pt", "adapter_config.json"]


def packed(folder: Path) -> bytes:
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".md"]
    if sum(path.stat().st_size for path in files) > MOST_BYTES:
        return b""
    return b"".join(
        b"\n--file %b\n%b" % (bytes(path.relative_to(folder)), path.read_bytes()) for path in files
    )


def inputs(top: Path) -> Iterator[bytes]:
    for path in top.rglob("*"):
        if path.is_file() and path.stat().st_size < MOST_BYTES:
            yield path.read_bytes()
        elif path.is_dir() and any(any(path.glob(mark)) for mark in MARKS):
            yield packed(path)


if __name__ == "__main__":
    out, *tops = map(Path, sys.argv[1:])
    out.mkdir()
    for top in tops:
        for data in inputs(top):
            (out / hashlib.sha1(data).hexdigest()).write_bytes(data)
