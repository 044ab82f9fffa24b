"""What programs may rely on. interface.txt lists it, and a released line never leaves that list."""

import collections
import dataclasses
import inspect
import json
import re
import subprocess
import typing
from pathlib import Path

import h5py
import pytest
from helpers import BUILD, ROOT, cli, cli_json, flip_bit, ramp

import tenfold

LISTED = Path(__file__).with_name("interface.txt")
PROTOCOL = re.compile("__(array|bool|dlpack|enter|getitem|iter|len)__")


def declarations():
    """Of the C++ and C headers. Fields have their positions, since initializers go by those."""
    command = ["ctags", "-D", "TENFOLD_API=", "--language-force=c++", "--kinds-c++=+p-dn"]
    command += ["--fields=+aStnK", "--sort=no", "--output-format=json"]
    command += sorted((ROOT / "include/tenfold").iterdir())
    positions = collections.Counter()
    private = set()
    for tag in map(json.loads, subprocess.check_output(command).splitlines()):
        scope, name = tag.get("scope", ""), tag["name"]
        line = Path(tag["path"]).read_text().splitlines()[tag["line"] - 1]
        if tag.get("access") == "private":
            private.add(f"{scope}::{name}")
            continue
        if scope in private or "friend " in line or "__anon" in name:
            continue
        if (scope, name) == ("tenfold::ByteSource", "identity"):
            continue
        words = [Path(tag["path"]).name, f"{scope}::{name}".lstrip(":") + tag.get("signature", "")]
        if tag["kind"] == "member":
            words.append(f"#{positions[scope]}")
            positions[scope] += 1
        if "typeref" in tag and "requires" not in tag["typeref"]:
            words += ["->", tag["typeref"].removeprefix("typename:")]
        if "signature" not in tag and (value := re.search(rf"\b{name} = ([^,;]+)", line)):
            words += ["=", value[1]] if tag["kind"] != "typedef" else []
        yield " ".join(words)


def parameters(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind == each.VAR_KEYWORD and "Unpack" in str(each.annotation):
            (options,) = typing.get_args(eval(each.annotation, function.__globals__))
            yield from (f"{name}({key}=)" for key in options.__annotations__)
        elif each.name != "self":
            place = "" if each.kind == each.KEYWORD_ONLY else f" #{position}"
            yield f"{name}({each.replace(annotation=each.empty)}){place}"


def python_names(name, thing):
    yield name
    if inspect.ismodule(thing):
        for each in thing.__all__:
            yield from python_names(f"{name}.{each}", getattr(thing, each))
    elif inspect.isfunction(thing):
        yield from parameters(name, thing)
    elif inspect.isclass(thing):
        yield from (f"{name} is a {base.__name__}" for base in thing.__bases__ if is_public(base))
        for each, member in {**thing.__annotations__, **vars(thing)}.items():
            if each == "__init__" and not is_made_by_the_library(thing):
                yield from parameters(name, member)
            elif not each.startswith("_") or PROTOCOL.match(each):
                method = member if inspect.isfunction(member) else None
                yield from python_names(f"{name}.{each}", method)


def is_public(base):
    return base is not object and not base.__module__.startswith("tenfold._core")


def is_made_by_the_library(cls):
    return dataclasses.is_dataclass(cls) or cls in (tenfold.Archive, tenfold.Tensor)


def flags():
    for command in re.findall(r"^  ([a-z]+) ", cli("--help").stdout, re.M):
        if command != "tenfold":
            options = cli(command, "--help").stdout.partition("Example")[0]
            spellings = ",".join(re.findall(r"^  (-[-\w,]+)", options, re.M))
            yield from (f"tenfold {command} {flag}" for flag in spellings.split(","))


def reports():
    """What each command prints as JSON, from files that bring out every field."""
    tenfold.save({"w": ramp(32), "x": ramp(1)}, "a.npz")
    tenfold.save({"w": -ramp(32), "y": ramp(1)}, "b.npz")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("w", data=ramp(2)).attrs["unit"] = "m"
    tenfold.save({"w": ramp(32)}, "damaged.npz")
    flip_bit("damaged.npz", 200)
    return {
        "ls": cli_json("ls", "a.h5"),
        "stats": cli_json("stats", "a.npz"),
        "hash": cli_json("hash", "a.npz"),
        "verify": cli_json("verify", "damaged.npz", status=1),
        "diff": cli_json("diff", "a.npz", "b.npz", status=1),
        "convert": cli_json("convert", "a.npz", "a.zt", "--dry-run"),
    }


def fields(path, value):
    if isinstance(value, list):
        for item in value:
            yield from fields(f"{path}[]", item)
    elif isinstance(value, dict) and not path.endswith((".metadata", ".attributes")):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from fields(f"{path}.{key}", item)


@pytest.fixture
def interface():
    lines = [*declarations(), *python_names("tenfold", tenfold)]
    lines += [*python_names("tenfold.distributed", tenfold.distributed), *flags()]
    for command, report in reports().items():
        lines += fields(f"tenfold {command} --json ", report)
    return list(dict.fromkeys(lines))


def test_nothing_has_gone_and_all_that_is_new_is_listed(interface):
    listed = LISTED.read_text().splitlines()
    assert [line for line in listed if line not in interface] == [], "this breaks programs"
    new = [line for line in interface if line not in listed]
    assert not new, "hide these, or add them to interface.txt for good:\n" + "\n".join(new)


def test_the_shared_library_exports_the_c_functions():
    exported = subprocess.check_output(["nm", "-D", BUILD / "src/libtenfold.so"], text=True)
    listed = re.findall(r"^tenfold_c.h (tenfold_\w+)\(", LISTED.read_text(), re.M)
    assert sorted(re.findall(r" T (tenfold_\w+)", exported)) == sorted(listed)


def test_python_has_the_commands_flags_and_fields():
    keywords = set(python_names("tenfold", tenfold))
    of_open = ("--formats", "--limit")
    of_terminals = ("--help", "--json", "--quiet", "--sort", "--top", "--check")
    for _, command, flag in map(str.split, flags()):
        if command in ("convert", "diff", "hash", "stats", "verify") and flag.startswith("--"):
            start = f"tenfold.{command}({flag[2:].replace('-', '_')}="
            assert flag in of_open + of_terminals or any(k.startswith(start) for k in keywords)

    printed = reports()
    for report, cls in [
        (printed["verify"], tenfold.Verification),
        (printed["verify"]["problems"][0], tenfold.Problem),
        (printed["stats"]["tensors"][0], tenfold.TensorStats),
        (printed["diff"], tenfold.Diff),
        (printed["diff"]["different"][0], tenfold.Difference),
    ]:
        assert list(report) == list(cls.__annotations__)
    assert tenfold.convert("a.npz", "a.zt", dry_run=True) == printed["convert"]


def test_the_reference_names_every_flag_field_and_python_name():
    pages = [ROOT / f"docs/reference/{name}.md" for name in ("commands", "python")]
    words = set(re.findall(r"[-\w]+", "".join(page.read_text() for page in pages)))
    names = [*tenfold.__all__, *(line.split()[-1] for line in flags() if " --" in line)]
    for report in reports().values():
        names += [path.rpartition(".")[2] for path in fields("", report)]
    assert sorted(set(names) - words) == []
