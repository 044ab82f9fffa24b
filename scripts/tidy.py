"""Runs clang-tidy on every C and C++ file of the dev build.

Most of the time goes into parsing the system's headers, so the files of a folder are
checked as one translation unit.
"""

import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/dev"


def flags_of(command: str) -> tuple[str, ...]:
    """What decides how a file parses, without what only the build's own compiler knows."""
    words = shlex.split(command)
    kept = [word for word in words if word.startswith(("-I", "-D", "-std"))]
    return (
        *kept,
        *(f"-isystem{words[i + 1]}" for i, word in enumerate(words) if word == "-isystem"),
    )


def stands_alone(source: Path) -> bool:
    text = source.read_text()
    return "int main(" in text or "foreach_target.h" in text


def check(number: int, sources: list[Path], flags: tuple[str, ...]) -> bool:
    unit = sources[0]
    if len(sources) > 1:
        unit = BUILD / f"tidy_{number}.cpp"
        unit.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sources))
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT}/.clang-tidy", unit, "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    units = defaultdict(list)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(ROOT) and source.relative_to(ROOT).parts[0] not in (
            "build",
            ".venv",
        ):
            group = source if stands_alone(source) else source.parent
            units[group, flags_of(entry["command"])].append(source)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(check, range(len(units)), units.values(), (f for _, f in units)))
    print(f"clang-tidy: {sum(map(len, units.values()))} files, {passed.count(False)} units failed")
    return int(not passed or not all(passed))


if __name__ == "__main__":
    sys.exit(main())
