"""Prints the benchmark's table, and can draw it."""

import argparse
import contextlib
import tempfile
from pathlib import Path

from harness import BUILD, measure, remove
from rows import rows

import thread_counts
from report import chart, table_line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rows whose names have one of these")
    parser.add_argument("--chart", type=Path, help="draw the headline rows in this SVG")
    options = parser.parse_args()
    print("| job | Tenfold (ms) | peer | peer (ms) | limit (ms) | ratio | goal |")
    print("|---|--:|---|--:|--:|--:|---|")
    results = []
    with tempfile.TemporaryDirectory(dir=BUILD) as folder, contextlib.chdir(folder):
        for name, make in rows():
            if not options.words or any(word in name for word in options.words):
                results += (measured := measure(make(name)))
                print(*map(table_line, measured), sep="\n", flush=True)
                # Together the rows' files would take about 30 GB.
                remove(Path().iterdir())
        if not options.words or "threads" in options.words:
            print("", *thread_counts.lines(), sep="\n")
    if options.chart:
        options.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
