"""Reading what torch writes."""

import argparse
import collections
import functools
import io
import os
import pickle
import re
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from helpers import TORCH_TYPES, assert_same, cli, flip_bit, logical, peak_mib, ramp, torch_values

import tenfold

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torch", "ignore::DeprecationWarning")

LAYOUTS = [
    {"pickle_protocol": protocol, "_use_new_zipfile_serialization": is_zip}
    for protocol in (2, 3, 4, 5)
    for is_zip in (True, False)
]


def read(saved, **options):
    torch.save(saved, "m.pt", **options)
    return {name: logical(tensor) for name, tensor in tenfold.open("m.pt").items()}


def assert_reads(saved, flat=None, **options):
    want = {name: torch_values(tensor) for name, tensor in (flat or saved).items()}
    got = read(saved, **options)
    assert list(got) == list(want)
    assert_same(got, want)


def repack(edit, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile("m.pt") as old:
        members = {name: old.read(name) for name in old.namelist()}
    edit(members)
    with zipfile.ZipFile("m.pt", "w", method) as new:
        for name, data in members.items():
            new.writestr(name, data)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(2, 2, bias=False), torch.nn.BatchNorm1d(2)
        )
        self.again = self.layers[0]
        self.gain = torch.nn.Parameter(torch.rand(2))
        self.register_buffer("count", torch.tensor(3))
        self.register_buffer("cache", torch.rand(2), persistent=False)
        self.plain = torch.rand(2)

    def forward(self, x):
        return self.layers(x) * self.gain + self.plain


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_every_dtype_in_every_layout_and_protocol(options):
    base = torch.tensor([[1.0, 2, 4], [8, 16, 32]])
    tensors = {name: base.to(getattr(torch, name), copy=True) for name in TORCH_TYPES}
    assert_reads(tensors | {f"many.{i}": torch.rand(1) for i in range(300)}, **options)


def test_types_that_only_torch_has():
    pairs = torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    halves = torch.tensor([1 + 2j]).to(torch.complex32)
    torch.save({"f4": pairs, "c32": halves}, "m.pt")
    with tenfold.open("m.pt") as model:
        assert_same(model["f4"].numpy(), np.array([[0.5, 1, 6, -6]], ml_dtypes.float4_e2m1fn))
        assert model["c32"].view("float16").numpy().tolist() == [1, 2]


@pytest.mark.parametrize("options", LAYOUTS[:2], ids=str)
def test_views_and_lazy_signs(options):
    w = torch.from_numpy(ramp(2, 3, 4, 5))
    z = torch.tensor([1 + 2j, 3 - 4j])
    views = {
        "channels_last": w.contiguous(memory_format=torch.channels_last),
        "sliced": w[1, 1:, ::2].T,
        "expanded": w[0, 0, 0].expand(3, 5),
        "overlapping": w.flatten().unfold(0, 4, 2),
        "empty": w[:, :0],
        "conj": z.conj(),
        "neg": z.clone().real.clone()._neg_view(),
        "neg_conj": z.conj()._neg_view(),
        "neg_int": torch.tensor([1, -2, 0], dtype=torch.int16)._neg_view(),
    }
    assert_reads(views, **options)


def test_shared_storage_is_a_tie_and_is_mapped():
    w = torch.rand(4, 4)
    torch.save({"a": w, "b": torch.nn.Parameter(w), "t": w.T, "c": w.clone()}, "m.pt")
    model = tenfold.open("m.pt")
    assert [model["a"].is_tied_to(model[name]) for name in "btc"] == [True, False, False]
    assert model["a"].location.offset % 64 == 0


def test_big_endian_storages():
    tensors = {"f": torch.rand(2, 3).T, "z": torch.tensor([1 + 2j]), "h": torch.arange(3).short()}
    torch.save(tensors, "m.pt")

    def swap(members):
        members["m/byteorder"] = b"big"
        for key, size in enumerate((4, 4, 2)):
            name = f"m/data/{key}"
            members[name] = np.frombuffer(members[name], f"u{size}").byteswap().tobytes()

    repack(swap)
    assert_same(tenfold.load("m.pt"), {k: v.numpy() for k, v in torch.load("m.pt").items()})
    assert_same(tenfold.load("m.pt"), {k: v.numpy() for k, v in tensors.items()})


def test_a_zip_that_was_packed_again():
    w = torch.rand(40, 30)
    torch.save({"w": w.T, "row": w[7]}, "m.pt")
    repack(lambda members: members.pop("m/byteorder"), zipfile.ZIP_DEFLATED)
    assert_same(tenfold.load("m.pt"), {"w": w.T.numpy(), "row": w[7].numpy()})
    repack(lambda members: members.pop("m/data/0"))
    assert 'tensor "w": its storage "0" is not in the zip' in cli("ls", "m.pt", status=2).stderr


def test_crcs_are_checked_where_there_are_any():
    w = torch.rand(100)
    torch.save({"w": w, "part": w[:3]}, "m.pt")
    assert tenfold.verify("m.pt").checked == 2
    flip_bit("m.pt", tenfold.open("m.pt")["w"].location.offset + 50)
    assert [problem.tensor for problem in tenfold.verify("m.pt").problems] == ["w", "part"]
    torch.serialization.set_crc32_options(False)
    try:
        assert_reads({"w": w})
    finally:
        torch.serialization.set_crc32_options(True)
    assert tenfold.verify("m.pt") == tenfold.Verification(True, 0, 1, [])


def test_sparse_tensors_of_every_layout():
    dense = torch.tensor([[1.0, 0, 0, 2], [0, 0, 0, 0], [0, 3, 0, 0], [4, 0, 0, 5]])
    batch = torch.stack([dense, dense * 2])
    twice = ([[2, 0, 2], [1, 1, 1]], [1.5, 2, 3], (3, 2))
    tensors = {
        "coo": dense.to_sparse(),
        "csr": dense.to_sparse_csr(),
        "csc": dense.to_sparse_csc(),
        "bsr": dense.to_sparse_bsr((2, 1)),
        "bsc": dense.to_sparse_bsc((1, 2)),
        "batched": batch.to_sparse_csr(),
        "batched_blocks": batch.to_sparse_bsc((2, 2)),
        "hybrid": batch.to_sparse(2),
        "hybrid_csr": batch.to_sparse_csr(dense_dim=1),
        "uncoalesced": torch.sparse_coo_tensor(*twice),
        "uncoalesced_half": torch.sparse_coo_tensor(*twice, dtype=torch.bfloat16),
        "unsorted": torch.sparse_csr_tensor([0, 2, 2], [1, 0], [1.0, 2], (2, 2)),
        "none": torch.zeros(2, 3).to_sparse_csr(),
        "scalar": torch.tensor(2.0).to_sparse(),
    }
    assert_reads(tensors)
    assert tenfold.open("m.pt")["csr"].parts["values"].location is not None


def quantized_tensors():
    generator = torch.Generator().manual_seed(0)
    w = torch.randn(5, 3, 7, generator=generator)
    scales = torch.rand(3, dtype=torch.float64, generator=generator) / 10
    zeros = torch.tensor([1, 0, 3])
    tensors = {}
    for dtype in (torch.qint8, torch.quint8, torch.qint32):
        tensors[f"{dtype}"] = torch.quantize_per_tensor(w, 0.0317, 3, dtype)
        tensors[f"{dtype}.channels"] = torch.quantize_per_channel(w, scales, zeros, 1, dtype)
    for dtype in (torch.quint8, torch.quint4x2, torch.quint2x4):
        tensors[f"{dtype}.floats"] = torch.quantize_per_channel(
            w[0], scales.float() * 9, zeros + 0.3, 0, dtype
        )
    tensors["wide"] = torch.quantize_per_tensor(w * 1e5, 0.00317, 12345, torch.qint32)
    tensors["view"] = tensors["torch.qint8"][1].T
    return tensors


def test_quantized_tensors_dequantize_to_torchs_values_and_are_written_back():
    tensors = quantized_tensors()
    assert_reads(tensors)
    cli("convert", "m.pt", "m.zt")
    cli("convert", "m.zt", "back.pt", "--strict")
    tenfold.save(tensors, "saved.pt")
    for path in ("back.pt", "saved.pt"):
        for name, tensor in torch.load(path, weights_only=True, mmap=True).items():
            assert tensor.dtype == tensors[name].dtype
            assert torch.equal(tensor.dequantize(), tensors[name].dequantize())


@pytest.mark.parametrize("layout", [torch.strided, torch.jagged])
def test_nested_tensors(layout):
    children = [torch.rand(2, 3), torch.rand(0, 3), torch.rand(4, 3)]
    nested = torch.nested.nested_tensor(children, layout=layout)
    got = read({"n": nested, "t": nested.transpose(1, 2)})
    for i, child in enumerate(children):
        assert_same(got["n"][i], child.numpy())
        assert_same(got["t"][i], child.numpy().T)


def test_a_meta_tensor_is_listed_and_has_no_data():
    torch.save(
        {"ghost": torch.empty(3, 2, dtype=torch.half, device="meta"), "w": torch.ones(1)}, "m.pt"
    )
    ghost = tenfold.open("m.pt")["ghost"]
    assert (ghost.dtype, ghost.shape, ghost.nbytes) == ("float16", (3, 2), 0)
    with pytest.raises(tenfold.Error, match="has no data"):
        ghost.numpy()
    assert 'no data, as in "ghost"' in cli("convert", "m.pt", "m.safetensors", status=2).stderr
    cli("convert", "m.pt", "again.pt")
    assert torch.load("again.pt")["ghost"].is_meta


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_numpy_arrays_are_tensors(options):
    arrays = {
        "large": np.random.default_rng(0).random(200_000),
        "fortran": np.asfortranarray(ramp(2, 3)),
        "permuted": ramp(2, 3, 4).transpose(1, 2, 0),
        "empty": ramp(0),
        "words": np.array([["é", "two"]]),
        "bf16": ramp(3, dtype="bfloat16"),
    }
    objects = np.array([None, torch.ones(1), "x"], dtype=object)
    got = read(
        arrays | {"big": ramp(3, dtype=">i4"), "loss": np.float32(2), "o": objects}, **options
    )
    assert_same(got.pop("big"), ramp(3, dtype="int32"))
    assert_same(got.pop("o.state.4.1"), np.ones(1, "f4"))
    assert_same(got, arrays)


@pytest.mark.parametrize("options", LAYOUTS[:2], ids=str)
def test_a_whole_module_reads_as_its_state_dict(options):
    model = Model()
    assert_reads(model, model.state_dict(), **options)
    assert_reads({"ema": model}, model.state_dict(prefix="ema."), **options)
    warning = cli("convert", "m.pt", "m.safetensors").stderr
    assert "test_torch.Model" in warning
    assert 'leaves out: "ema.cache", "ema.plain"' in warning


def test_a_scripted_or_traced_module_reads_as_its_state_dict():
    model = Model().eval()
    for scripted in (torch.jit.script(model), torch.jit.trace(model, torch.rand(3, 2))):
        scripted.save("m.pt")
        want = torch.jit.load("m.pt").state_dict()
        assert_same(tenfold.load("m.pt"), {name: t.numpy() for name, t in want.items()})
    linear = torch.nn.Linear(2, 3, bias=False).eval()
    torch.jit.freeze(torch.jit.script(linear)).save("m.pt")
    assert_same(tenfold.load("m.pt"), {"CONSTANTS.0": linear.weight.detach().numpy()})


Pair = collections.namedtuple("Pair", "a b")


class Slotted:
    __slots__ = ("best",)


class Dangerous:
    def __reduce__(self):
        return os.mkdir, ("ran",)


class Subclass(torch.Tensor):
    pass


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_unknown_classes_are_inert_and_give_their_tensors(options):
    t = [torch.rand(2) for _ in range(6)]
    callback = Slotted()
    callback.best = t[1]
    saved = {
        "args": argparse.Namespace(lr=0.1, path=Path("x"), prior=t[0]),
        "callbacks": {Slotted: callback},
        "pair": Pair(None, t[2]),
        "default": collections.defaultdict(list, {(1, "a"): t[3]}),
        "queue": collections.deque([t[4]]),
        "subclass": t[5].as_subclass(Subclass),
        "hook": Dangerous(),
    }
    names = [
        "args.prior",
        f"callbacks.{__name__}.Slotted.best",
        "pair.1",
        "default.1,a",
        "queue.0",
        "subclass",
    ]
    assert_reads(saved, dict(zip(names, t, strict=True)), **options)
    warning = cli("convert", "m.pt", "m.safetensors").stderr
    assert all(name in warning for name in ("argparse.Namespace", "posix.mkdir", "Subclass"))
    assert not Path("ran").exists()


def test_a_bare_tensor_or_storage_takes_the_files_name():
    assert_same(read(torch.ones(2)), {"m": np.ones(2, "f4")})
    assert cli("convert", "m.pt", "m.npy").stderr == ""
    assert_same(
        read(torch.ones(1, dtype=torch.int16).untyped_storage()), {"m": np.array([1, 0], "u1")}
    )


def test_names_that_collide_are_an_error():
    torch.save({"a.b": torch.ones(1), "a": {"b": torch.ones(2)}}, "m.pt")
    with pytest.raises(tenfold.InvalidFileError, match='"a.b".*twice'):
        tenfold.open("m.pt")


@pytest.mark.heavy
def test_cycles_and_heavy_sharing_end():
    loop, junk, shared = {"w": torch.ones(1)}, [0], [torch.ones(1)]
    loop["self"] = loop
    for _ in range(100):
        junk, shared = [junk, junk], [shared, shared]
    assert list(read({"junk": junk, "loop": loop})) == ["loop.w"]
    with pytest.warns(tenfold.TenfoldWarning, match="shared so often"):
        assert 0 < len(read(shared)) < 200_000
    for _ in range(200):
        junk = [junk]
    with pytest.raises(tenfold.Error, match="deeper than 256"):
        read(junk)


def test_python_2s_pickle():
    def text(string):
        return b"U" + bytes([len(string)]) + string

    storage = b"(" + text(b"storage") + b"ctorch\nShortStorage\n" + text(b"7") + text(b"cuda:0")
    view = text(b"8") + b"K\1K\2\x87"
    tensor = (
        b"ctorch._utils\n_rebuild_tensor\n(" + storage + b"I3\n" + view + b"tQK\0K\2\x85K\1\x85tR"
    )
    state = b"\x80\2ccollections\nOrderedDict\n]](" + text(b"w") + tensor + b"ea\x85R."
    head = b"".join(pickle.dumps(each, 2) for each in (0x1950A86A20F9469CFC6C, 1001, {}))
    data = head + state + pickle.dumps(["7"], 2) + struct.pack("<q3h", 3, 5, 6, 7)
    assert torch.load(io.BytesIO(data), "cpu", weights_only=False)["w"].tolist() == [6, 7]
    assert_same(tenfold.load(data), {"w": np.array([6, 7], "i2")})
    for size in range(20, len(data)):
        with pytest.raises(tenfold.InvalidFileError, match="incomplete download"):
            tenfold.open(data[:size])


def test_a_sharded_bin_set_opens_by_its_folder():
    tensors = {f"w{i}": ramp(50) + i for i in range(3)}
    tenfold.save(tensors, "out/", format="torch", max_shard_size=400)
    assert sorted(os.listdir("out"))[1:] == [
        "pytorch_model-00002-of-00002.bin",
        "pytorch_model.bin.index.json",
    ]
    assert list(torch.load("out/pytorch_model-00002-of-00002.bin")) == ["w2"]
    assert tenfold.open("out").format == "torch"
    assert_same(tenfold.load("out"), tensors)


def test_a_written_file_keeps_ties_and_holds_no_more_than_its_tensors():
    w, unused = torch.rand(256, 256), torch.rand(1 << 20)
    tensors = {"a": w, "b": w, "t": w.T, "few": unused[5:9], "wide": unused[:1].expand(1 << 20)}
    torch.save(tensors, "m.pt")
    cli("convert", "m.pt", "again.pt", "--strict")
    assert w.nbytes < os.path.getsize("again.pt") < w.nbytes + 4096
    back = torch.load("again.pt", weights_only=True, mmap=True)
    assert back["a"].data_ptr() == back["b"].data_ptr() == back["t"].data_ptr()
    assert all(torch.equal(back[name], tensor) for name, tensor in tensors.items())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["compiled", "traced by fx", "quantized"])
def test_modules_that_pickle_in_their_own_way_have_their_state_dicts_names(kind):
    model = torch.nn.Sequential(torch.nn.Conv1d(2, 2, 1), torch.nn.Linear(3, 2)).eval()
    if kind == "quantized":
        model.qconfig = torch.ao.quantization.get_default_qconfig()
        model = torch.ao.quantization.prepare(model)
        model(torch.rand(4, 2, 3))
        model = torch.ao.quantization.convert(model)
    else:
        model = (
            torch.compile(model, backend="eager")
            if kind == "compiled"
            else torch.fx.symbolic_trace(model)
        )
    torch.save(model.state_dict(), "state.pt")
    assert_same(read(model), {k: logical(t) for k, t in tenfold.open("state.pt").items()})


def test_tensors_deep_in_a_modules_attributes_are_named_as_left_out():
    model = torch.nn.Linear(1, 1)
    model.spare, model.table, model.same = [torch.nn.Linear(1, 1)], {"a": ramp(1)}, [model.weight]
    torch.save(model, "m.pt")
    assert 'leaves out: "spare", "table"\n' in cli("convert", "m.pt", "m.zt").stderr


@pytest.mark.parametrize("zeros_are_tied", [True, False])
def test_ties_are_neither_made_nor_lost_by_way_of_zt(zeros_are_tied):
    w, zeros = torch.rand(3), torch.zeros(3)
    copy = w if zeros_are_tied else w.clone()
    saved = {
        "w": w,
        "tied": w,
        "copy": copy,
        "z": zeros,
        "y": zeros if zeros_are_tied else zeros.clone(),
    }
    torch.save(saved, "m.pt")
    cli("convert", "m.pt", "m.zt")
    cli("convert", "m.zt", "back.pt", "--strict")

    def ties(tensors):
        return [[tensors[a].data_ptr() == tensors[b].data_ptr() for a in saved] for b in saved]

    assert ties(torch.load("back.pt")) == ties(tenfold.load("m.zt", "torch")) == ties(saved)


class Reduced:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce_ex__(self, protocol):
        return self.reduced


class AttrDict(dict):
    def __init__(self, **items):
        super().__init__(**items)
        self.__dict__ = self


def test_old_spellings_of_a_tensor_read_as_torch_reads_them():
    w = torch.arange(12.0).reshape(3, 4)
    xla = (w.numpy(), torch.bfloat16, "cpu", False)
    saved = {
        "view": Reduced(torch.FloatTensor, (), (w._typed_storage(), 4, (2, 2), (1, 4))),
        "parameter": Reduced(torch.nn.Parameter, (), (w, None, None, True, False)),
        "xla": Reduced(torch._utils._rebuild_device_tensor_from_numpy, xla),
    }
    torch.save(saved, "m.pt")

    def respell(members):
        pickled = members["m/data.pkl"]
        members["m/data.pkl"] = pickled.replace(b"device_tensor_from_numpy", b"xla_tensor")

    repack(respell)
    want = {name: torch_values(t) for name, t in torch.load("m.pt", weights_only=False).items()}
    assert_same(tenfold.load("m.pt"), want)


def test_a_tensor_of_an_unknown_device_is_opaque_and_not_its_flat_storage():
    torch.save({"w": torch.ones(3, 4)[1:]}, "m.pt")
    old, new = b"torch._utils\n_rebuild_tensor_v2", b"torch_npu\n_rebuild_npu_tensor"
    repack(lambda members: members.update({"m/data.pkl": members["m/data.pkl"].replace(old, new)}))
    assert [(n, t.dtype, t.shape) for n, t in tenfold.open("m.pt").items()] == [
        ("w", "opaque", (2, 4))
    ]


def test_keys_that_stand_for_an_objects_parts_hide_no_other():
    w = torch.ones(2)
    of_partial = collections.defaultdict(functools.partial(int, 1), args=w)
    torch.save({"own": AttrDict(state={"w": w}, epoch=1), "made": of_partial}, "m.pt")
    cli("convert", "m.pt", "back.pt")
    back = torch.load("back.pt")
    assert list(back["own"]) == ["state", "epoch"]
    assert torch.equal(back["own"]["state"]["w"], w)
    assert torch.equal(back["made"]["args"], w)


@pytest.mark.heavy
def test_values_that_are_not_listed_are_named():
    torch.save({"w": torch.ones(2), "masked": np.ma.masked_less(ramp(3), 2)}, "m.pt")
    assert cli("ls", "m.pt").stderr.endswith('left out: "masked"\n')

    module = torch.nn.Linear(1, 1)
    module.cache = {str(i): [i] for i in range(2000)} | {"t": torch.ones(1)}
    torch.save(module, "m.pt")
    assert 'leaves out: "cache"' in cli("convert", "m.pt", "m.zt").stderr

    shared = {"w": torch.ones(1)} | dict.fromkeys(range(2000))
    torch.save({"x": [[0] * 1000] * 3000, "model": shared, "ema": shared}, "m.pt")
    assert "only under its first name" in cli("ls", "m.pt").stderr


@pytest.mark.heavy
def test_small_files_that_stand_for_much_work_end_quickly():
    torch.save({"w": torch.ones(1), "x": [set(range(10_000))] * 5000}, "m.pt")
    assert peak_mib("ls", "m.pt") < 1000
    values = torch.ones(1, 1).expand(1, 10**9)
    torch.save(torch.sparse_coo_tensor([[0]], values, (2, 10**9)), "m.pt")
    assert "the limit is" in cli("ls", "m.pt", status=2).stderr


def test_objects_in_sets_and_in_keys_are_written_as_something_hashable():
    key = Reduced(argparse.Namespace, (), {"a": 1})
    torch.save({"set": {key}, (key, 2): torch.ones(1)}, "m.pt")
    cli("convert", "m.pt", "back.pt")
    assert list(torch.load("back.pt")) == ["set", (1, 2)]


def test_numpys_units_and_bytes_are_kept():
    saved = {unit: np.zeros(1, f"M8[{unit}]") for unit in ("D", "10ms")}
    torch.save(saved | {"bytes": np.bytes_(b"ab")}, "m.pt")
    assert re.findall(r"M8\[\w+\]", cli("convert", "m.pt", "m.npz", status=2).stderr) == [
        "M8[D]",
        "M8[10ms]",
    ]
    assert "6162" in tenfold.open("m.pt").metadata["tenfold.tree/1"]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("is_zip", [True, False])
def test_the_columns_of_storages_read_in_any_order(seed, is_zip):
    """In the legacy layout the last column ends where the file does."""
    random = np.random.default_rng(seed)
    views = []
    for dtype in (torch.uint8, torch.float32, torch.complex128):
        shape = (*random.integers(2, 9, 2), random.integers(60, 200))
        base = torch.from_numpy(random.integers(0, 256, shape)).to(dtype)
        for width in (1, 3):
            for rows in (base, base[:, ::2], base.transpose(0, 1)):
                views += [rows[..., n : n + width] for n in range(0, shape[-1], width)]
    order = random.permutation(len(views)) if seed % 2 else range(len(views))
    assert_reads({f"c{n}": views[n] for n in order}, _use_new_zipfile_serialization=is_zip)


def test_views_that_cover_a_damaged_storage_are_not_converted():
    whole = torch.arange(1000.0)
    torch.save({"a": whole[:500], "b": whole[500:]}, "m.pt")
    flip_bit("m.pt", tenfold.open("m.pt")["b"].location.offset)
    for options in [(), ("--rename", "a=c")]:
        assert "damaged" in cli("convert", "m.pt", "m.zt", *options, status=2).stderr
    cli("convert", "m.pt", "m.zt", "--include", "a")
