"""What a notebook shows: short reprs, and tables in which a file's text stays text."""

from html.parser import HTMLParser

import numpy as np
import pytest
import safetensors.numpy
from helpers import ramp

import tenfold

MARKUP = "<img src=x onerror=alert(1)>\x1b[2J"
OUR_TAGS = {"div", "code", "pre", "table", "thead", "tbody", "tr", "th", "td"}


class Page(HTMLParser):
    def __init__(self, thing):
        super().__init__()
        self.tags, self.rows, self.text = set(), [], ""
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.rows += [[]] * (tag == "tr")

    def handle_data(self, data):
        self.text += data
        if self.rows and self.lasttag in ("td", "th"):
            self.rows[-1].append(data.strip())


def views_of(tensors):
    safetensors.numpy.save_file(tensors, "m.safetensors")
    archive = tenfold.open("m.safetensors")
    return {
        "archive": archive,
        "tensor": next(iter(archive.values())),
        "stats": tenfold.stats(archive),
        "diff": tenfold.diff(archive, {name: -array for name, array in tensors.items()}),
        "plan": tenfold.convert(archive, f"{MARKUP}.zt", dry_run=True),
    }


def test_views_of_thousands_of_tensors_stay_short():
    for name, view in views_of({f"part{i}x.w": ramp(50, 50) for i in range(3000)}).items():
        assert len(repr(view)) < 200, name
        assert len(Page(view).text) < 6000, name


def test_a_files_text_stays_text():
    for name, view in views_of({MARKUP: ramp(3)}).items():
        page = Page(view)
        assert page.tags <= OUR_TAGS, name
        assert "<img src=x" in page.text, name
        assert "\x1b" not in page.text + repr(view), name


def test_an_archive_shows_repeated_layers_once():
    views = views_of({f"layers.{i}.w": ramp(2, 3) for i in range(30)})
    assert Page(views["archive"]).rows[1:] == [
        ["layers", "180", "720 B"],
        ["{0-29}.w", "30×", "float32", "[2, 3]", "180", "720 B"],
    ]


def test_stats_and_diffs_put_the_worst_first():
    fine = {f"w{i}": ramp(4) for i in range(100)}
    broken = fine | {"w70": ramp(4) * np.nan, "w30": ramp(4) + 1}
    stats = tenfold.stats(broken)
    assert repr(stats) == "<tenfold.Stats: 100 tensors, 1 with NaN or Inf: 'w70'>"
    assert Page(stats).rows[1][0] == "w70"
    assert "and 60 more" in Page(stats).text
    diff = tenfold.diff(fine, broken)
    assert repr(diff) == "<tenfold.Diff: not equal; 98 the same, 2 different>"
    assert [row[0] for row in Page(diff).rows] == ["name", "w70", "w30"]


def test_a_tensor_shows_its_values_and_a_closed_archive_its_name():
    views = views_of({"w": ramp(3)})
    assert "[1. 2. 3.]" in Page(views["tensor"]).text
    views["archive"].close()
    assert "m.safetensors" in Page(views["archive"]).text


def test_keys_complete_and_a_slip_is_pointed_out():
    archive = views_of({"head.weight": ramp(3), "head.bias": ramp(1)})["archive"]
    assert sorted(archive._ipython_key_completions_()) == ["head.bias", "head.weight"]
    with pytest.raises(KeyError, match='did you mean "head.weight"'):
        archive["head.wieght"]
