"""The web pages, in Chromium; and names that are markup or terminal escapes, everywhere."""

import html
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, ramp

import tenfold

HOSTILE = [
    "</script><img src=x onerror=document.body.remove()>",
    "<!--<script>",
    "\x1b]0;x\a\x9b2J\u202e",
]


def rendered(page, script=""):
    """The table's rows and the whole document, after the page's own script and then this one."""
    Path("driven.html").write_text(
        Path(page).read_text().replace("</body>", f"<script>{script}</script></body>")
    )
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--user-data-dir=profile",
    ]
    command = ["chromium", *flags, "--dump-dom", Path("driven.html").absolute().as_uri()]
    document = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=120
    ).stdout
    body = re.search("<tbody>(.*)</tbody>", document)[1]
    rows = [re.findall("<td.*?>(.*?)</td>", row) for row in body.split("</tr>")[:-1]]
    return [[html.unescape(cell) for cell in row] for row in rows], document


@pytest.mark.browser
def test_a_page_of_many_tensors_puts_the_worst_first_and_sorts_and_filters():
    a = {f"layers.{i // 10}.w{i % 10}": ramp(4) for i in range(10_000)}
    b = a | {"layers.7.w1": ramp(4) + 0.5, "layers.900.w2": ramp(4) * 3, "extra": ramp(9)}
    tenfold.diff(a, b, html="diff.html")
    rows, document = rendered("diff.html")
    assert [row[0] for row in rows[:3]] == ["extra", "layers.900.w2", "layers.7.w1"]
    assert rows[2][4:8] == ["values", "4", "0", "0.5000"]
    assert len(rows) <= 400
    assert not re.search(r"(src|href)=|url\(", document)

    tenfold.stats(b, html="stats.html")
    by_mean = (
        '[...document.querySelectorAll("th button")].find(b => b.textContent == "Mean").click()'
    )
    rows, _ = rendered(
        "stats.html", f'$("#filter").value = "w2"; $("#filter").oninput(); {by_mean}'
    )
    assert (rows[0][0], rows[0][6]) == ("layers.900.w2", "7.500")
    assert all(row[0].endswith("w2") for row in rows)


@pytest.mark.browser
def test_hostile_names_stay_text_in_the_pages():
    tensors = {name: ramp(2) for name in HOSTILE}
    tenfold.save(tensors, f"{HOSTILE[1]}.zt")
    tenfold.save(dict.fromkeys(HOSTILE, -ramp(2)), "b.zt")
    cli("stats", f"{HOSTILE[1]}.zt", "--html", "stats.html")
    cli("diff", f"{HOSTILE[1]}.zt", "b.zt", "--html", "diff.html", status=1)
    for page in ("stats.html", "diff.html"):
        rows, document = rendered(page)
        assert {row[0] for row in rows} == {*HOSTILE[:2], r"\x1b]0;x\x07\u{9b}2J\u{202e}"}
        assert "<img" not in re.sub('title="[^"]*"', "", document)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("ls a.zt", 0),
        ("ls a.zt --tree", 0),
        ("stats a.zt", 0),
        ("show a.zt words", 0),
        ("diff a.zt b.zt", 1),
        ("convert a.zt out.zt --dry-run", 0),
        ("convert a.zt out.gguf", 2),
        ("convert a.zt a.zt out.zt", 2),
        ("convert b.zt out.zt --quantize q8_0", 2),
        ("convert b.zt out.zt --rename .*=x", 2),
    ],
)
def test_hostile_names_stay_text_in_the_terminal(command, status):
    name = HOSTILE[2]
    tree = {name: {name: np.array([True])}, "words": np.array([name]), name * 2: name}
    tenfold.save(tree, "a.zt", metadata={name: [name]})
    tenfold.save({name: ramp(1), name * 3: ramp(2)}, "b.zt")
    done = cli(*command.split(), status=status)
    assert r"\x1b]0;x" in done.stdout + done.stderr
    assert not set("\x1b\a\x9b\u202e") & set(done.stdout + done.stderr)


def test_hostile_names_come_back_exactly_from_json():
    tenfold.save({name: ramp(1) for name in HOSTILE}, "m.safetensors")
    text = cli("stats", "m.safetensors", "--json").stdout
    assert text.isascii()
    assert [row["name"] for row in json.loads(text)["tensors"]] == HOSTILE


def test_a_page_never_replaces_a_tensor_file():
    np.save("m.npy", ramp(1))
    assert "name of a tensor file" in cli("stats", "m.npy", "--html", "m.npy", status=2).stderr
    assert np.load("m.npy") == 1
