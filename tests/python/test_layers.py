"""The code keeps to the table of layers in docs/architecture.md."""

import re

from helpers import ROOT, cli

import tenfold

TABLE = (ROOT / "docs/architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0]
LAYERS = re.findall(r"^\| `(\w+)` \|", TABLE, re.M)[::-1]  # From the bottom up.
FRONT_ENDS = ["src/cli", "src/c", "python/bindings"]


def includes(folder):
    """Each file below the folder, with each header that it includes."""
    found = [
        (path.relative_to(ROOT), header)
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cpp")
        for header in re.findall(r'^#include [<"](.*)[>"]', path.read_text(), re.M)
    ]
    assert found
    return found


def test_the_table_has_every_folder():
    assert sorted([*LAYERS, "cli", "c"]) == sorted(
        p.name for p in (ROOT / "src").iterdir() if p.is_dir()
    )


def test_a_layer_includes_only_those_below_it():
    for number, layer in enumerate(LAYERS):
        above = tuple(f"{name}/" for name in [*LAYERS[number + 1 :], "cli", "c"])
        assert [each for each in includes(f"src/{layer}") if each[1].startswith(above)] == []


def test_only_the_table_knows_a_format():
    for path, header in includes("src"):
        if (format := re.match(r"formats/\w+/", header)) and str(path) != "src/formats/table.cpp":
            assert str(path).startswith(f"src/{format[0]}")


def test_front_ends_use_only_the_public_headers():
    """But for the system's, since the command asks about its terminal."""
    private = tuple(f"{name}/" for name in LAYERS if name != "os")
    for folder in FRONT_ENDS:
        assert [each for each in includes(folder) if each[1].startswith(private)] == []


def test_only_os_calls_the_system():
    system = re.compile(r"sys/.*|linux/.*|(unistd|fcntl|dlfcn|pthread|sched|dirent|poll)\.h")
    found = [each for each in includes("src") + includes("python") if system.fullmatch(each[1])]
    assert {path.parts[1] for path, _ in found} == {"os"}


def test_no_result_depends_on_the_width_of_long_double():
    assert matches(r"\blong double\b(?!s)", code_in("src", "include", "python/bindings")) == []


def test_public_headers_include_only_the_standard_library():
    for path, header in includes("include"):
        assert re.fullmatch(r"tenfold/\w+\.h|[a-z_]+|std(def|int|bool)\.h", header), path


def code_in(*folders, but=()):
    """The C++ and Python files below the folders, each with its text."""
    found = {
        str(path.relative_to(ROOT)): path.read_text()
        for folder in folders
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cpp", ".py")
    }
    assert found
    return {path: text for path, text in found.items() if not path.startswith(but)}


def matches(pattern, code):
    return [(path, found[0]) for path, text in code.items() for found in re.finditer(pattern, text)]


def test_only_the_command_names_its_flags():
    commands = ("convert", "diff", "hash", "ls", "stats")
    flags = set(re.findall(r"--[a-z][-a-z]+", "".join(cli(c, "--help").stdout for c in commands)))
    assert {"--cast", "--max-shard-size"} <= flags
    pattern = rf"({'|'.join(flags)})\b"
    assert matches(pattern, code_in("src", "include", "python", but="src/cli/")) == []


def test_front_ends_call_no_pass():
    assert matches(r"(?<![.\w])(merge|select)\(|passes::", code_in(*FRONT_ENDS)) == []


def test_front_ends_list_no_format():
    ids = "|".join(format.id for format in tenfold._core.all_formats())
    assert matches(rf'"({ids})( ({ids}))*"', code_in(*FRONT_ENDS)) == []
    # In Python, "torch" is also a framework and "npy" the origin of a dtype.
    assert matches(rf'\bformat\S* (==|!=|in|not in) \(?"({ids})"', code_in("python/tenfold")) == []


def test_only_layouts_and_formats_name_a_layout():
    """Dense is every tensor's usual form, and the model itself has nested ones."""
    code = code_in("src", "python/bindings", but=("src/layouts/", "src/formats/"))
    named = matches(r'layouts::(?!dense)\w+|"(zt|gguf)\.|"tenfold\.(affine|meta|nested)', code)
    assert named == [("src/model/layout.cpp", "layouts::nested")]


def test_only_stores_know_whether_a_file_is_remote():
    code = code_in("src", "python/bindings", but=("src/stores/", "src/cli/help.cpp"))
    assert matches(r'stores/http/|http::|is_url|[Rr]emote|"://|\b(s3|hf)://', code) == []
