import hashlib
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import scipy.sparse
from helpers import assert_same, assert_survives_external_data, cli, flip_bit, ramp, run_onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

import tenfold

WEIGHT = ramp(20, 30)
X = [np.ones((1, 20), "f4")]
CODES = [code for name, code in TensorProto.DataType.items() if name not in ("UNDEFINED", "STRING")]


def model_of(initializers=(), nodes=(), **options):
    return helper.make_model(helper.make_graph(nodes, "g", [], [], initializers, **options))


def linear():
    x, y = (helper.make_tensor_value_info(n, 1, [1, k]) for n, k in [("x", 20), ("y", 30)])
    nodes = [
        helper.make_node("Constant", [], ["k"], value_float=2.0),
        helper.make_node("MatMul", ["x", "w"], ["h"]),
        helper.make_node("Mul", ["h", "k"], ["y"]),
    ]
    weights = [numpy_helper.from_array(WEIGHT, "w"), numpy_helper.from_array(ramp(2), "spare")]
    graph = helper.make_graph(nodes, "g", [x], [y], weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def external(**entries):
    proto = TensorProto(name="w", data_type=1, dims=[4], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        proto.external_data.add(key=key, value=value)
    Path("m.onnx").write_bytes(model_of([proto]).SerializeToString())
    Path("data").write_bytes(ramp(6).tobytes())
    return "m.onnx"


@pytest.mark.parametrize("code", CODES)
def test_each_type_raw_and_typed_in_and_out(code):
    array = np.array([1, -2, 4, 1, 1]).astype(helper.tensor_dtype_to_np_dtype(code))
    protos = [numpy_helper.from_array(array, "raw"), helper.make_tensor("typed", code, [5], array)]
    want = {proto.name: numpy_helper.to_array(proto) for proto in protos}
    assert_same(tenfold.load(model_of(protos).SerializeToString()), want)
    tenfold.save(want, "m.onnx")
    onnx.checker.check_model("m.onnx")
    written = onnx.load("m.onnx").graph.initializer
    assert_same({proto.name: numpy_helper.to_array(proto) for proto in written}, want)


def test_a_tensor_alone_with_strings_and_a_doc_string():
    proto = helper.make_tensor("", TensorProto.STRING, [1, 2], ["é".encode(), b"\xff"])
    proto.doc_string = "words"
    onnx.save_tensor(proto, "input_0.pb")
    tensor = tenfold.open("input_0.pb")["input_0"]
    assert (tensor.numpy().tolist(), tensor.attributes) == (
        [["é", b"\xff"]],
        {"doc_string": "words"},
    )
    tenfold.convert("input_0.pb", "copy.pb")
    proto.name = "input_0"
    assert onnx.load_tensor("copy.pb") == proto


def test_the_onnx_packages_own_test_data():
    paths = list((Path(onnx.__file__).parent / "backend/test/data").rglob("*.pb"))
    tensors = [path for path in paths if "sequence" not in str(path)]
    assert len(tensors) > 20
    for path in tensors:
        (got,) = tenfold.load(path).values()
        assert_same(got, numpy_helper.to_array(onnx.load_tensor(path)))


def test_a_sequence_is_not_taken_for_a_tensor():
    with pytest.raises(tenfold.Error):
        tenfold.open(numpy_helper.from_list([ramp(2)], "s").SerializeToString())


def test_a_wrong_count_gives_both_numbers():
    proto = TensorProto(name="w", data_type=TensorProto.INT64, dims=[2, 3], int64_data=range(5))
    with pytest.raises(tenfold.InvalidFileError, match='"w".*needs 6 elements.*has 5'):
        tenfold.open(model_of([proto]).SerializeToString())


def test_an_unknown_type_is_opaque_and_copied():
    proto = TensorProto(name="w", data_type=77, dims=[9], raw_data=b"abc")
    tenfold.convert(model_of([proto]).SerializeToString(), "m.zt")
    assert tenfold.open("m.zt")["w"].dtype == "opaque"
    tenfold.convert("m.zt", "m.onnx")
    assert onnx.load("m.onnx").graph.initializer[0] == proto


def test_constants_subgraphs_and_functions_are_found_and_clashes_qualified():
    def branch(value):
        return helper.make_graph([], "b", [], [], [numpy_helper.from_array(value, "w")])

    nodes = [
        helper.make_node("Constant", [], ["ints"], value_ints=[1, -2]),
        helper.make_node("Constant", [], ["text"], value_string="hi"),
        helper.make_node(
            "If", ["c"], ["y"], "if", then_branch=branch(ramp(1)), else_branch=branch(ramp(2))
        ),
    ]
    model = model_of([numpy_helper.from_array(ramp(3), "w")], nodes)
    inner = helper.make_node("Constant", [], ["k"], value=numpy_helper.from_array(ramp(4)))
    model.functions.append(helper.make_function("d", "f", [], ["k"], [inner], []))
    want = {"ints": np.array([1, -2]), "text": np.array("hi"), "w": ramp(3), "k": ramp(4)}
    want |= {"if/then_branch/w": ramp(1), "if/else_branch/w": ramp(2)}
    assert_same(tenfold.load(model.SerializeToString()), want)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]], np.int8([1, 5])])
def test_sparse_initializers(indices):
    parts = numpy_helper.from_array(ramp(2), "s"), numpy_helper.from_array(np.array(indices))
    model = model_of(sparse_initializer=[helper.make_sparse_tensor(*parts, [2, 3])])
    dense = np.array([[0, 1, 0], [0, 0, 2]], "f4")
    assert_same(tenfold.open(model.SerializeToString())["s"].densify().numpy(), dense)
    tenfold.save({"s": scipy.sparse.csr_array(dense)}, "m.onnx")
    onnx.checker.check_model("m.onnx")
    assert (
        onnx.load("m.onnx").graph.sparse_initializer[0].indices.raw_data
        == np.array([1, 5]).tobytes()
    )


def test_external_data_is_lazy_and_its_checksum_verified():
    digest = hashlib.sha1(ramp(6).tobytes()).hexdigest()
    path = external(location="data", offset="8", checksum=digest)
    assert_same(tenfold.load(path), {"w": ramp(6)[2:]})
    assert (tenfold.verify(path).ok, tenfold.verify(path).checked) == (True, 1)
    flip_bit("data", 0)
    assert [problem.tensor for problem in tenfold.verify(path).problems] == ["w"]
    os.remove("data")
    tensor = tenfold.open(path)["w"]
    with pytest.raises(FileNotFoundError, match='data: tensor "w"'):
        tensor.numpy()


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({}, "no location"),
        ({"location": "data", "offset": "ten"}, '"ten", not a whole number'),
        ({"location": "data", "offset": "12"}, "past the end"),
        ({"location": "data", "length": "12"}, "needs 4 elements"),
        ({"location": "../data"}, "inside its own folder"),
    ],
)
def test_faults_in_external_data_are_named(entries, words):
    with pytest.raises(tenfold.InvalidFileError, match=words) as caught:
        tenfold.load(external(**entries))
    assert caught.value.tensor == "w"


def test_unknown_fields_survive_a_trip_outside_and_a_rewrite_in_place():
    model = linear()
    for message in (model, model.graph, model.graph.initializer[0]):
        message.MergeFromString(b"\xfa\x3f\x03new")
    onnx.save(model, "m.onnx")
    assert tenfold.convert("m.onnx", None, format="onnx") == Path("m.onnx").read_bytes()
    tenfold.convert("m.onnx", "m.onnx", external_data=True, force=True)
    tenfold.convert("m.onnx", "m.onnx", force=True)
    assert sorted(os.listdir()) == ["m.onnx", "m.onnx.data"]
    tenfold.convert("m.onnx", "back.onnx", inline_data=True)
    assert onnx.load("back.onnx") == model


def test_weights_can_be_replaced_added_and_if_unused_dropped():
    archive = tenfold.open(linear().SerializeToString())
    changed = archive.replace({"w": -WEIGHT, "k": np.float32(3), "new": ramp(1)})
    tenfold.save(changed, "m.onnx", {"note": "edited"}, exclude="spare")
    assert_same(run_onnx("m.onnx", X)[0], X[0] @ WEIGHT * -3)
    model = onnx.load("m.onnx")
    assert [proto.name for proto in model.graph.initializer] == ["w", "new"]
    assert model.metadata_props[0].value == "edited"


@pytest.mark.parametrize("flags", [["--exclude", "w"], ["--exclude", "k"], ["--dtype", "f16"]])
def test_what_the_graph_uses_cannot_be_dropped_or_retyped(flags):
    onnx.save(linear(), "m.onnx")
    assert "graph uses it" in cli("convert", "m.onnx", "o.onnx", *flags, status=2).stderr
    assert "cannot hold the ONNX graph" in cli("convert", "m.onnx", "o.zt", *flags).stderr


def test_a_new_tensor_cannot_take_a_nodes_name():
    with pytest.raises(tenfold.LossError, match="an output of this name"):
        tenfold.save(tenfold.open(linear().SerializeToString()).replace({"h": WEIGHT}), "m.onnx")


def test_a_renamed_models_data_is_not_overwritten():
    onnx.save(linear(), "m.onnx", save_as_external_data=True, location="m.onnx.data")
    os.rename("m.onnx", "first.onnx")
    with pytest.raises(FileExistsError, match="holds the data of a source"):
        tenfold.save(tenfold.open("first.onnx").replace({"w": -WEIGHT}), "m.onnx")
    assert_same(run_onnx("first.onnx", X)[0], X[0] @ WEIGHT * 2)


def test_a_model_of_weights_alone_runs_and_can_be_changed_freely():
    tenfold.save({"w": WEIGHT, "b": ramp(2)}, "m.onnx")
    tenfold.convert("m.onnx", "o.onnx", dtype="float16", exclude="b")
    assert_same(run_onnx("o.onnx", []), {0: WEIGHT.astype("f2")})


def test_data_goes_outside_by_itself_past_two_gigabytes():
    tensors = {"w": np.broadcast_to(np.uint8(1), 2**31)}
    plan = tenfold.save(tensors, "m.onnx", dry_run=True)
    assert [file["path"] for file in plan["files"]] == ["m.onnx.data", "m.onnx"]
    with pytest.raises(tenfold.LossError, match="external_data=True"):
        tenfold.save(tensors, "m.onnx", inline_data=True)


def test_a_published_model_goes_outside_and_back(tmp_path):
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids = np.array([[101, 7592, 2088, 102]])
    assert_survives_external_data(model, [ids, np.ones_like(ids), np.zeros_like(ids)], tmp_path)


def test_data_stays_inside_where_onnx_would_not_look_for_it():
    model = linear()
    model.training_info.add().algorithm.initializer.append(numpy_helper.from_array(WEIGHT, "m"))
    onnx.save(model, "m.onnx")
    cli("convert", "m.onnx", "out.onnx", "--external-data")
    (kept,) = onnx.load("out.onnx").training_info[0].algorithm.initializer
    assert_same(numpy_helper.to_array(kept), WEIGHT)


def test_a_new_tensor_leaves_the_model_valid():
    model = model_of()
    model.ir_version, model.opset_import[0].version = 3, 8
    onnx.save(model, "m.onnx")
    tenfold.save(tenfold.open("m.onnx").replace({"new": ramp(2)}), "out.onnx")
    onnx.checker.check_model("out.onnx")
    with pytest.raises(tenfold.LossError, match="an input or an output"):
        tenfold.save(tenfold.open(linear().SerializeToString()).replace({"x": ramp(2)}), "out.onnx")


def test_a_constant_whose_zero_is_left_out_is_zero():
    node = helper.make_node("Constant", [], ["k"], value_int=0)
    node.attribute[0].ClearField("i")
    assert_same(tenfold.load(model_of(nodes=[node]).SerializeToString()), {"k": np.array(0)})


@pytest.mark.parametrize("where", ["model", "graph", "tensor"])
def test_fields_added_to_a_model_of_ours_are_kept(where):
    model = onnx.load_from_string(tenfold.save({"w": ramp(2)}, None, format="onnx"))
    if where == "tensor":
        model.graph.initializer[0].metadata_props.add(key="k", value="v")
    else:
        (model if where == "model" else model.graph).doc_string = "added"
    assert (
        onnx.load_from_string(tenfold.convert(model.SerializeToString(), None, format="onnx"))
        == model
    )


def test_a_stripped_weight_fails_alone():
    stripped = onnx.TensorProto(name="gone", data_type=1, dims=[16, 8], raw_data=b"")
    kept = onnx.numpy_helper.from_array(np.ones(2, "f4"), "w")
    graph = onnx.helper.make_graph([], "g", [], [], [stripped, kept])
    onnx.save(onnx.helper.make_model(graph), "m.onnx")
    model = tenfold.open("m.onnx")
    assert (model["w"].numpy().tolist(), model["gone"].shape) == ([1, 1], (16, 8))
    with pytest.raises(tenfold.Error, match="stripped"):
        model["gone"].numpy()


def test_a_constant_may_be_defined_twice_only_with_one_value():
    def save(*values):
        tensors = map(onnx.numpy_helper.from_array, values)
        nodes = [onnx.helper.make_node("Constant", [], ["w"], value=each) for each in tensors]
        onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [], [])), "m.onnx")

    save(ramp(3), ramp(3))
    assert_same(tenfold.load("m.onnx"), {"w": ramp(3)})
    cli("convert", "m.onnx", "copy.onnx")
    assert onnx.load("copy.onnx") == onnx.load("m.onnx")
    save(ramp(3), -ramp(3))
    assert "twice, with different values" in cli("ls", "m.onnx", status=2).stderr
