"""Writes the TensorFlow samples, and what TensorFlow's own reader gives for each.

TensorFlow pins h5py, so it needs an environment of its own. Run this in one (2.22 was used).
"""

import os
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).parent / "tensorflow"
TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64"
random = np.random.default_rng(0)


def record(prefix):
    """An .npz has no bfloat16, so each array's type is in its key."""
    reader = tf.train.load_checkpoint(prefix)
    arrays = {}
    for key, dtype in reader.get_variable_to_dtype_map().items():
        if key != "_CHECKPOINTABLE_OBJECT_GRAPH":
            values = np.asarray(reader.get_tensor(key))
            stored = {"string": "S", "bfloat16": "float32"}.get(dtype.name, dtype.name)
            arrays[f"{dtype.name} {key}"] = values.astype(stored)
    np.savez_compressed(f"{prefix.split('/')[0]}.npz", **arrays)


def module():
    made = tf.Module()
    made.kernel = tf.Variable(random.normal(size=(4, 3)).astype("float32"))
    made.layers = [
        tf.Variable(tf.cast(random.integers(0, 99, (2, 2)), name)) for name in TYPES.split()
    ]
    made.waves = tf.Variable([1 + 2j, 3j])
    made.words = tf.Variable(["", "\u00e9t\u00e9", "x" * 200])
    made.step = tf.Variable(7)
    made.nothing = tf.Variable(tf.zeros((0, 3)))
    return made


shutil.rmtree(FOLDER, ignore_errors=True)
FOLDER.mkdir()
os.chdir(FOLDER)

model = module()
checkpoint = tf.train.Checkpoint(model=model)
checkpoint.save("run/ckpt")
model.step.assign_add(1)
record(checkpoint.save("run/ckpt"))

tf.saved_model.save(module(), "saved_model")
record("saved_model/variables/variables")
Path("saved_model/saved_model.pb").write_bytes(b"")  # The graph is large, and is not read.

# Partitioned variables, with their slices in two data files.
rows, columns = (random.integers(0, 9, shape).astype("int8") for shape in [(5, 3), (2, 200)])
for i, (of_rows, of_columns) in enumerate([((0, 2), (0, 130)), ((2, 3), (130, 70))]):
    slices = ["5 3 {},{}:-".format(*of_rows), "2 200 0,2:{},{}".format(*of_columns)]
    parts = [rows[of_rows[0] : sum(of_rows)], columns[:, of_columns[0] : sum(of_columns)]]
    tf.raw_ops.SaveV2(
        prefix=f"parts/{i}",
        tensor_names=["by/rows", "by/columns"],
        shape_and_slices=slices,
        tensors=parts,
    )
os.mkdir("sliced")
tf.raw_ops.MergeV2Checkpoints(
    checkpoint_prefixes=["parts/0", "parts/1"], destination_prefix="sliced/model.ckpt"
)
record("sliced/model.ckpt")
