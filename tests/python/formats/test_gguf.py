"""GGUF beside the gguf package."""

import os
import struct
from pathlib import Path

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import GGUFValueType as Kind
from helpers import assert_same, cli, cli_json, ramp, write_gguf

import tenfold

Q4 = gguf.quants.quantize(ramp(3, 64), Type.Q4_0)
TENSORS = {"z": ramp(1, 4, 3), "q": (Q4, Type.Q4_0), "a": ramp(5, dtype="int8")}


def typed_metadata(writer):
    for kind in set(Kind) - {Kind.ARRAY, Kind.STRING, Kind.BOOL}:
        writer.add_key_value(f"x.{kind.name}", 7, kind)
        writer.add_key_value(f"xs.{kind.name}", [1, 2], Kind.ARRAY, kind)
    writer.add_bool("flag", True)
    writer.add_float32("tenth", 0.1)
    writer.add_token_list([b"\xff\xfe", "é", *map(str, range(3000))])
    writer.add_token_scores([0.5] * 3000)


def fields(path):
    reader = gguf.GGUFReader(path)
    return [(name, f.types, [bytes(p) for p in f.parts]) for name, f in reader.fields.items()][3:]


def patched(path, old, new):
    data = Path(path).read_bytes()
    assert data.count(old) == 1
    Path(path).write_bytes(data.replace(old, new))
    return path


def test_metadata_reads_as_the_package_wrote_it():
    metadata = tenfold.open(write_gguf("m.gguf", {}, typed_metadata)).metadata
    assert metadata["x.UINT16"] == 7
    assert metadata["xs.INT8"] == [1, 2]
    assert metadata["flag"] is True
    assert metadata["tenth"] == float(np.float32(0.1))
    assert metadata["tokenizer.ggml.tokens"][:3] == [b"\xff\xfe", "é", "0"]
    assert metadata["tokenizer.ggml.scores"] == [0.5] * 3000


@pytest.mark.parametrize(
    "make",
    [
        lambda: write_gguf("m.gguf", TENSORS),
        lambda: write_gguf("m.gguf", TENSORS, typed_metadata),
        lambda: write_gguf("m.gguf", {}, typed_metadata),
        lambda: write_gguf("m.gguf", {"none": ramp(0), "one": ramp(), "last": ramp(2, 0)}),
        lambda: write_gguf("m.gguf", TENSORS, lambda w: w.add_custom_alignment(1 << 16)),
        lambda: write_gguf("m.gguf", TENSORS, lambda w: w.add_array("n", [[1, 2], [3], [["a"]]])),
    ],
)
def test_a_file_rewrites_byte_for_byte_directly_and_through_zt(make):
    original = Path(make()).read_bytes()
    for source, target in [
        ("m.gguf", "same.gguf"),
        ("m.gguf", "a.zt"),
        ("a.zt", "b.zt"),
        ("b.zt", "back.gguf"),
    ]:
        cli("convert", source, target, "--strict")
    assert Path("same.gguf").read_bytes() == Path("back.gguf").read_bytes() == original
    assert tenfold.open("a.zt").metadata == tenfold.open("m.gguf").metadata


def test_a_rewrite_keeps_the_version_the_byte_order_and_a_bare_end():
    write_gguf("big.gguf", {"w": ramp(2, 3)}, typed_metadata, endianess=gguf.GGUFEndian.BIG)
    patched(write_gguf("old.gguf", TENSORS), b"GGUF\3", b"GGUF\2")
    os.truncate("old.gguf", os.path.getsize("old.gguf") - 27)
    for name in ("big.gguf", "old.gguf"):
        assert tenfold.convert(name, None, format="gguf") == Path(name).read_bytes()
    assert_same(tenfold.load("big.gguf"), {"w": ramp(2, 3)})


def test_metadata_keeps_its_types_through_python():
    with tenfold.open(write_gguf("m.gguf", TENSORS, typed_metadata)) as model:
        tenfold.save(dict(model), "same.gguf", metadata=model.metadata)
        tenfold.save(model, "edited.gguf", metadata={**model.metadata, "x.UINT8": 9})
    assert Path("same.gguf").read_bytes() == Path("m.gguf").read_bytes()
    edited = gguf.GGUFReader("edited.gguf").fields["x.UINT8"]
    assert (edited.types, edited.contents()) == ([Kind.UINT8], 9)

    given = {
        "n": np.uint32(3),
        "xs": np.ones(2, "f4"),
        "mixed": [1, 0.1],
        "map": {"a": None},
        "count": 3,
        "base": 5e5,
    }
    with pytest.warns(tenfold.TenfoldWarning, match='becomes JSON text: "map"'):
        tenfold.save({}, "new.gguf", metadata=given)
    assert [types for _, types, _ in fields("new.gguf")] == [
        [Kind.UINT32],
        [Kind.ARRAY, Kind.FLOAT32],
        [Kind.ARRAY, Kind.FLOAT64],
        [Kind.STRING],
        [Kind.UINT32],
        [Kind.FLOAT32],
    ]


def test_what_ggml_refuses_is_read_and_is_written_with_a_warning():
    tensors = {"video": ramp(2, 1, 2, 3, 4), "n" * 64: ramp(1, 2), "n" * 63: ramp(2)}
    assert_same(tenfold.load(write_gguf("m.gguf", tensors)), tensors)
    warnings = cli("convert", "m.gguf", "again.gguf").stderr
    assert 'more than four axes: "video"\n' in warnings
    assert f'over 63 bytes: "{"n" * 64}"\n' in warnings


@pytest.mark.parametrize("type_id", [4, 42, 99])
def test_an_unknown_type_fails_alone_and_is_copied(type_id):
    info = struct.pack("<QQ", 64, 3)
    patched(write_gguf("m.gguf", TENSORS), info + b"\2\0", info + bytes([type_id, 0]))
    with tenfold.open("m.gguf") as model:
        assert_same(model["a"].numpy(), TENSORS["a"])
        with pytest.raises(tenfold.Error, match=f"'q'.*{type_id}"):
            model["q"].numpy()
    cli("convert", "m.gguf", "m.zt")
    assert tenfold.convert("m.zt", None, format="gguf") == Path("m.gguf").read_bytes()


def test_big_endian_blocks_are_ambiguous_and_say_so():
    write_gguf("m.gguf", TENSORS, endianess=gguf.GGUFEndian.BIG)
    assert "some writers swap" in cli("convert", "m.gguf", "m.npz", "--dequantize", status=2).stderr
    assert_same(tenfold.load("m.gguf", include="z"), {"z": TENSORS["z"]})
    assert tenfold.convert("m.gguf", None, format="gguf") == Path("m.gguf").read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"GGUF\3", b"GGUF\4", "version 4 is not read"),
        (struct.pack("<QQI", 64, 3, 2), struct.pack("<QQI", 48, 4, 2), "rows of whole q4_0 blocks"),
        (struct.pack("<QQI", 64, 3, 2), struct.pack("<QQI", 64, 4, 2), "run into the next"),
        (b"\1\0\0\0\0\0\0\0z", b"\1\0\0\0\0\0\0\0a", "twice"),
    ],
)
def test_a_broken_file_says_what_is_wrong(old, new, words):
    with pytest.raises(tenfold.Error, match=words):
        tenfold.open(patched(write_gguf("m.gguf", TENSORS), old, new))


def test_a_split_model_opens_whole_by_its_first_file_or_its_folder():
    write_gguf("m.gguf", TENSORS, typed_metadata, split_max_tensors=1)
    for source in ("m-00001-of-00003.gguf", "."):
        assert list(tenfold.open(source)) == list(TENSORS)
    whole = tenfold.convert(".", None, format="gguf")
    assert "only split 2 of 3" in cli("ls", "m-00002-of-00003.gguf").stderr
    os.replace("m-00002-of-00003.gguf", "m-00003-of-00003.gguf")
    assert "m-00002-of-00003.gguf: cannot open" in cli("ls", ".", status=2).stderr
    os.rename("m-00001-of-00003.gguf", "renamed.gguf")
    assert "first of 3 splits" in cli("ls", "renamed.gguf", status=2).stderr
    assert whole == Path(write_gguf("whole.gguf", TENSORS, typed_metadata)).read_bytes()


def test_splits_are_those_that_the_package_writes_and_replace_older_ones():
    os.mkdir("theirs")
    write_gguf("theirs/model.gguf", TENSORS, split_max_tensors=1)
    cli("convert", "theirs", "ours/model.gguf", "--max-shard-size", "120")
    assert len(os.listdir("ours")) == 2
    cli("convert", "theirs", "ours/model.gguf", "--max-shard-size", "50", status=2)
    for _ in range(2):
        first = min(Path("ours").iterdir())
        cli("convert", first, first, "--max-shard-size", "50", "--force")
        assert sorted(os.listdir("ours")) == sorted(os.listdir("theirs"))
    for name in os.listdir("theirs"):
        assert Path("ours", name).read_bytes() == Path("theirs", name).read_bytes()


def test_quantize_takes_matrices_of_whole_blocks_and_says_what_it_left():
    tensors = {
        "w": ramp(2, 64),
        "bias": ramp(64),
        "odd": ramp(2, 48),
        "ids": ramp(2, 32, dtype="int32"),
    }
    write_gguf("m.gguf", tensors, lambda w: w.add_file_type(0))
    warnings = cli("convert", "m.gguf", "q.gguf", "--quantize", "Q8_0", "--dtype", "f16").stderr
    for words in (
        'two axes: "bias"',
        'no multiple of 32: "odd"',
        'real floats: "ids"',
    ):
        assert words in warnings
    reader = gguf.GGUFReader("q.gguf")
    assert [t.tensor_type for t in reader.tensors] == [Type.Q8_0, Type.F32, Type.F16, Type.I32]
    assert_same(reader.tensors[0].data, gguf.quants.quantize(tensors["w"], Type.Q8_0))
    assert reader.fields["general.file_type"].contents() == gguf.LlamaFileType.MOSTLY_Q8_0
    assert cli_json("ls", "q.gguf")["tensors"][0] | {"attributes": None} == {
        "name": "w",
        "dtype": "float32",
        "shape": [2, 64],
        "layout": "gguf.q8_0/1",
        "nbytes": 136,
        "attributes": None,
    }
    assert "--dequantize" in cli("convert", "q.gguf", "q.safetensors", status=2).stderr
    assert (
        "choose q8_0" in cli("convert", "m.gguf", "k.gguf", "--quantize", "iq4_xs", status=2).stderr
    )


def blocks_as(type_id, shapes, block_bytes):
    """A file whose tensors claim this type, and have so many bytes for each 128 elements."""
    head = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), 0)
    data = b""
    for name, (rows, columns) in shapes.items():
        head += struct.pack("<Q", len(name)) + name.encode()
        head += struct.pack("<IQQIQ", 2, columns, rows, type_id, len(data))
        data += bytes(-(-(rows * columns // 128 * block_bytes) // 32) * 32)
    Path("m.gguf").write_bytes(head + bytes(-len(head) % 32) + data)
    return "m.gguf"


@pytest.mark.parametrize("type_id", [41, 999])
def test_a_file_cut_in_its_last_tensor_is_truncated_whatever_the_type(type_id):
    assert tenfold.verify(blocks_as(type_id, {"w": (64, 128)}, 18)).ok
    os.truncate("m.gguf", os.path.getsize("m.gguf") - (1000 if type_id == 41 else 64 * 18))
    assert "truncated" in tenfold.verify("m.gguf").problems[0].message


def test_a_forks_type_is_opaque_also_where_padding_hides_the_misfit():
    archive = tenfold.open(
        blocks_as(42, {"small": (4, 128), "large": (64, 128), "z": (4, 128)}, 34)
    )
    assert {tensor.dtype for tensor in archive.values()} == {"opaque"}
    with pytest.raises(tenfold.LossError, match="alignment cannot change"):
        tenfold.save(archive, "aligned.gguf", align=4096)


def test_quantizing_names_what_llama_cpp_needs_as_float32():
    write_gguf("m.gguf", {"token_types.weight": ramp(2, 32), "blk.0.attn_q.weight": ramp(2, 32)})
    warning = cli("convert", "m.gguf", "q.gguf", "--quantize", "q8_0").stderr
    assert warning.endswith('would break the model: "token_types.weight"\n')


def test_an_alignment_survives_a_format_that_holds_only_text():
    write_gguf("m.gguf", {"w": ramp(3)}, lambda writer: writer.add_custom_alignment(64))
    cli("convert", "m.gguf", "m.safetensors")
    cli("convert", "m.safetensors", "back.gguf")
    assert gguf.GGUFReader("back.gguf").alignment == 64


def test_merged_splits_are_no_split():
    tenfold.save({name: ramp(8) for name in "abc"}, "m.gguf", max_shard_size=32)
    cli("convert", "m-00002-of-00003.gguf", "m-00003-of-00003.gguf", "both.gguf")
    assert "split.no" not in gguf.GGUFReader("both.gguf").fields


def test_too_many_tensors_are_refused_before_their_records_are_read():
    Path("m.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 11, 0) + b"\xff" * 1000)
    assert "limit of 10" in cli("ls", "m.gguf", "--limit", "max_tensors=10", status=2).stderr


def test_version_1_is_read_and_rewritten_as_the_current_one():
    def text(data):
        return struct.pack("<I", len(data)) + data

    tokens = [f"t{i}" for i in range(2000)]
    header = (
        b"GGUF" + struct.pack("<3I", 1, 1, 1) + text(b"tokens") + struct.pack("<3I", 9, 8, 2000)
    )
    header += b"".join(text(token.encode()) for token in tokens)
    header += text(b"w") + struct.pack("<4IQ", 2, 3, 2, 0, 0)
    Path("old.gguf").write_bytes(header + bytes(-len(header) % 32) + ramp(2, 3).tobytes())
    cli("convert", "old.gguf", "new.gguf")
    new = gguf.GGUFReader("new.gguf")
    assert (new.fields["GGUF.version"].contents(), new.fields["tokens"].contents()) == (3, tokens)
    assert_same(new.tensors[0].data, ramp(2, 3))
