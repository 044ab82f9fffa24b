"""The manual's code runs, its links lead somewhere, and its lists are those of the code."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, cli, compile_with_pkg_config, run

import tenfold

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
TASKS = sorted((ROOT / "docs/tasks").iterdir())


@pytest.fixture(scope="module")
def samples(tmp_path_factory, smol):
    folder = tmp_path_factory.mktemp("samples")
    run(sys.executable, ROOT / "examples/make_samples.py", cwd=folder)
    return folder


@pytest.fixture
def _among_samples(samples, prefix, monkeypatch):
    for sample in samples.iterdir():
        Path(sample.name).symlink_to(sample)
    monkeypatch.setenv("PATH", f"{prefix}/bin", prepend=":")
    monkeypatch.setenv("COLUMNS", "200")


def check_console(code):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
        status, printed = subprocess.getstatusoutput(command)
        assert status in (0, 1 if re.match("tenfold (diff|stats)", command) else 0), printed
        pattern = ".*".join(map(re.escape, shown.strip().split("...")))
        assert re.fullmatch(pattern, printed.strip(), re.S), f"$ {command}\n{printed}"


@pytest.mark.usefixtures("_among_samples")
@pytest.mark.parametrize("page", [*TASKS, ROOT / "docs/reference/python.md"], ids=lambda p: p.stem)
def test_the_code_on_a_page_runs(page, prefix):
    blocks = re.findall(r"^```(console|python|cpp)\n(.*?)^```", page.read_text(), re.M | re.S)
    assert blocks
    for language, code in blocks:
        if language == "console":
            check_console(code)
        elif language == "python":
            run(sys.executable, "-c", code)
        else:
            Path("snippet.cpp").write_text(code)
            compile_with_pkg_config(prefix, "c++ -std=c++20", "snippet.cpp")
            run("./program")


@pytest.mark.usefixtures("_among_samples")
def test_the_readmes_jobs_run():
    Path("model").symlink_to("base")
    Path("awq").symlink_to("quantized")
    jobs = re.findall(r"^tenfold ([^#]*)#", (ROOT / "README.md").read_text(), re.M)
    assert len(jobs) == 5
    for job in jobs:
        cli(*job.split(), status=int(job.startswith("diff")))


def test_links_lead_somewhere_and_the_readme_reaches_every_page():
    for page in PAGES:
        for path, anchor in re.findall(r"]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], page
        assert (
            page.name == "README.md"
            or f"({page.relative_to(ROOT)})" in (ROOT / "README.md").read_text()
        )


def first_column(page, title):
    table = (ROOT / "docs" / page).read_text().partition(f"| {title} |")[2].partition("\n\n")[0]
    return [line.split("|")[1].strip() for line in table.splitlines()[2:]]


def test_the_manual_lists_the_codes_formats_schemes_and_options():
    with pytest.raises(tenfold.Error) as error:
        tenfold.save({}, None, format="other")
    formats = str(error.value).partition("the formats are ")[2].split(", ")
    listed = ", ".join(first_column("reference/formats.md", "id")).replace("`", "").split(", ")
    assert sorted(listed) == sorted(formats)

    schemes = re.findall(r'Scheme\{"(.*?)"', (ROOT / "src/layouts/schemes/table.cpp").read_text())
    assert sorted(first_column("reference/models.md", "scheme")) == sorted(schemes)

    options = re.findall(
        r"^(?:set|option)\((TENFOLD_\w+)", (ROOT / "CMakeLists.txt").read_text(), re.M
    )
    assert first_column("install.md", "CMake option")[1:] == [f"`{name}`" for name in options]


def test_the_examples_for_contributors_are_real_code():
    text = (ROOT / "docs/contributing.md").read_text()
    examples = re.findall(r"^\d\. `(src/\S+)`.*?```c\+\+\n(.*?) *```", text, re.M | re.S)
    assert len(examples) == 6
    for path, code in examples:
        files = (ROOT / path).iterdir() if path.endswith("/") else [ROOT / path]
        lines = {line.strip() for file in files for line in file.read_text().splitlines()}
        assert {line.strip() for line in code.splitlines()} <= lines, path


@pytest.mark.usefixtures("_among_samples")
@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [
        ("convert base adapter out/", 2, "name it with --lora"),
        ("convert base/model.safetensors m.gguf", 0, "name the model's folder"),
        ("convert base out --quantize q4_k_m", 2, "name a .gguf"),
        ("convert base m.gguf --quantize f16", 2, "--dtype f16"),
        ("diff quantized base", 1, "pass --dequantize"),
        ("diff last.pt base --select model", 1, "--select applies to A and B"),
    ],
)
def test_a_slip_in_a_task_gets_advice(words, status, advice):
    done = cli(*words.split(), status=status)
    assert advice in done.stdout + done.stderr


@pytest.mark.usefixtures("_among_samples")
def test_a_checkpoint_makes_the_gguf_that_its_model_does():
    cli("convert", "run/step-5000", "a.gguf", "--select", "model", "--config-from", "base")
    cli("convert", "base", "b.gguf")
    cli("diff", "a.gguf", "b.gguf")
    assert "--config-from" in cli("convert", "a.gguf", "back", status=2).stderr
