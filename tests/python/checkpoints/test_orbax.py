"""What Orbax writes, and the OCDBT databases under it."""

import os
import shutil
from pathlib import Path

import numpy as np
import orbax.checkpoint as ocp
import pytest
import tensorstore
from helpers import assert_same, cli, flip_bit, peak_mib, python, ramp

import tenfold

ARRAYS = {
    "w": np.random.default_rng(0).random((400, 30), "f4"),
    "half": ramp(3, 5, dtype="bfloat16"),
    "eight": ramp(3, dtype="float8_e4m3fn"),
    "four": -ramp(5, dtype="int4"),
    "zeros": np.zeros((2, 2), "i4"),
    "a/b": np.array(2.5),
}
VALUES = {"step": 3, "lr": 0.5, "done": True, "name": "\u00e9", "rest": [None, {}, []]}
FLAT = {f"params.{name}": array for name, array in ARRAYS.items()}
LAYOUTS = [{"use_ocdbt": ocdbt, "use_zarr3": v3} for ocdbt in (True, False) for v3 in (False, True)]


def save(tree=None, **layout):
    saver = ocp.Checkpointer(ocp.PyTreeCheckpointHandler(**layout))
    saver.save(Path("step").absolute(), tree or {"params": ARRAYS} | VALUES)
    return saver.restore(Path("step").absolute())


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_the_tree_is_orbaxs(layout):
    theirs = save(**layout)
    assert tenfold.open("step").format == "orbax"
    assert_same(tenfold.load("step"), FLAT)
    ours = tenfold.load("step", tree=True)
    assert_same(ours.pop("params"), theirs.pop("params"))
    assert ours == theirs == VALUES
    assert tenfold.verify("step").ok


@pytest.mark.heavy
def test_arrays_that_devices_share():
    python("""if True:
        import os
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"
        import jax, numpy as np, orbax.checkpoint as ocp
        from jax.sharding import Mesh, NamedSharding, PartitionSpec
        mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b"))
        whole = np.arange(48, dtype="f4").reshape(6, 8)
        specs = {"blocks": ("a", "b"), "columns": (None, "b"), "copies": ()}
        places = {name: NamedSharding(mesh, PartitionSpec(*spec)) for name, spec in specs.items()}
        state = {name: jax.device_put(whole, place) for name, place in places.items()}
        with ocp.StandardCheckpointer() as saver:
            saver.save(os.path.abspath("step"), state)
    """)
    assert_same(
        tenfold.load("step"), dict.fromkeys(["blocks", "columns", "copies"], ramp(6, 8) - 1)
    )


def test_a_managers_step_opens_with_its_items():
    with ocp.CheckpointManager(Path("one").absolute()) as manager:
        manager.save(5, args=ocp.args.StandardSave({"w": ramp(3)}))
    with ocp.CheckpointManager(Path("several").absolute()) as manager:
        items = {
            "state": ocp.args.StandardSave({"w": ramp(3)}),
            "data": ocp.args.JsonSave({"epoch": [1]}),
        }
        manager.save(5, args=ocp.args.Composite(**items))
    for folder in ("one/5", "one/5/default", "several/5/state"):
        assert_same(tenfold.load(folder), {"w": ramp(3)})
    assert_same(tenfold.load("several/5"), {"state.w": ramp(3)})
    assert tenfold.load("several/5", tree=True)["data"] == {"epoch": [1]}


def test_a_steps_metrics_are_metadata():
    options = ocp.CheckpointManagerOptions(best_fn=lambda metrics: metrics["loss"])
    with ocp.CheckpointManager(Path("run").absolute(), options=options) as manager:
        manager.save(
            1,
            args=ocp.args.PyTreeSave({"w": ramp(3), "seed": np.uint64(2**63 + 5)}),
            metrics={"loss": 0.5},
        )
    archive = tenfold.open("run/1")
    assert (list(archive), archive.metadata["metrics"]) == (["w"], {"loss": 0.5})
    assert tenfold.load(archive, tree=True)["seed"] == 2**63 + 5


@pytest.mark.parametrize("compression", [None, {"id": "zstd"}])
def test_a_deep_tree_of_many_versions(compression):
    """TensorStore puts a plain checkpoint's files into a database of tiny nodes, one at a time."""
    arrays = {f"layer_{i}": ramp(i + 1, 9) for i in range(40)}
    save(arrays, use_ocdbt=False)
    config = {
        "max_decoded_node_bytes": 300,
        "max_inline_value_bytes": 100,
        "compression": compression,
    }
    base = f"file://{Path('step').absolute()}/"
    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": base, "config": config}).result()
    for name in arrays:
        for path in Path("step", name).iterdir():
            store[f"{name}/{path.name}"] = path.read_bytes()
        shutil.rmtree(f"step/{name}")
    assert tensorstore.ocdbt.dump(store.base).result()["versions"][-1]["root_height"] > 1
    settings = Path("step/_METADATA")
    settings.write_text(settings.read_text().replace('"use_ocdbt": false', '"use_ocdbt": true'))
    assert_same(tenfold.load("step"), arrays)


def largest_data_file():
    return max(Path("step").glob("ocdbt.process_0/d/*"), key=os.path.getsize)


@pytest.mark.parametrize(
    ("ocdbt", "damage", "words"),
    [
        (False, lambda: os.remove("step/params.w/0.0"), 'chunk "0.0" is missing'),
        (False, lambda: shutil.rmtree("step/params.w"), "its array is missing"),
        (True, lambda: largest_data_file().unlink(), "its data file"),
        (True, lambda: os.truncate(largest_data_file(), 100), "truncated"),
        (True, lambda: os.remove("step/manifest.ocdbt"), "manifest.ocdbt"),
        (True, lambda: flip_bit("step/manifest.ocdbt", 30), "crc32c"),
        (True, lambda: flip_bit(next(Path("step/d").iterdir()), 30), "crc32c"),
        (True, lambda: os.remove("step/_METADATA"), "did not finish"),
    ],
)
def test_what_was_lost_never_becomes_zeros(ocdbt, damage, words):
    save(use_ocdbt=ocdbt)
    damage()
    assert words in cli("convert", "step", "out.zt", status=2).stderr
    assert words in cli("verify", "step", status=1).stdout


@pytest.mark.heavy
def test_a_huge_chunk_is_decoded_as_a_stream():
    array = np.resize(ramp(1001), (8192, 6000))
    ocp.PyTreeCheckpointer().save(Path("step").absolute(), {"w": array})
    assert peak_mib("convert", "step", "out.npy", "--threads", "2") < 64
    assert_same(np.load("out.npy", mmap_mode="r"), array)
