"""Converts a model to bfloat16, and verifies the result: convert.py SRC DST"""

import sys

import tenfold


def main(source: str, target: str) -> int:
    tenfold.convert(source, target, dtype="bfloat16")
    result = tenfold.verify(target)
    print(result)
    return 0 if result.ok else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
