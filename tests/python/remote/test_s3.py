"""s3:// against SeaweedFS, which checks signatures. boto3 is the other side."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import servers
import torch
from helpers import ROOT, assert_same, cli, ramp

import tenfold

KEY, SECRET = "tester", "a/secret+with:marks"
TENSORS = {"a": ramp(3000, 1000), "b": -ramp(2000, 1000), "c": ramp(5)}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with servers.seaweedfs(tmp_path_factory.mktemp("s3"), KEY, SECRET) as started:
        yield started


class Bucket:
    """A folder of it, for one test."""

    def __init__(self, client, prefix):
        self.client, self.prefix, self.url = client, prefix, f"s3://models/{prefix}"

    def __getitem__(self, name):
        return self.client.get_object(Bucket="models", Key=self.prefix + name)["Body"].read()

    def __setitem__(self, name, data):
        self.client.put_object(Bucket="models", Key=self.prefix + name, Body=data)

    def names(self):
        found = self.client.list_objects_v2(Bucket="models", Prefix=self.prefix).get("Contents", [])
        return sorted(each["Key"].removeprefix(self.prefix) for each in found)

    def unfinished(self):
        return self.client.list_multipart_uploads(Bucket="models").get("Uploads", [])


@pytest.fixture
def bucket(store, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_ENDPOINT_URL", store[0])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    return Bucket(store[1], f"{tmp_path.name}/é +=&%20~/")


def test_objects_and_folders_are_read(bucket):
    bucket["odd name (1).safetensors"] = safetensors.numpy.save(TENSORS)
    bucket["below/other.safetensors"] = b""
    for url in (bucket.url + "odd name (1).safetensors", bucket.url, bucket.url[:-1]):
        assert_same(tenfold.load(url), TENSORS)
    with pytest.raises(FileNotFoundError, match="NoSuchKey"):
        tenfold.open(bucket.url + "absent.pt")


def test_a_folder_is_listed_past_its_first_page(bucket):
    for i in range(1000):
        bucket[f"a{i}.txt"] = b""
    bucket["z.safetensors"] = safetensors.numpy.save({"w": ramp(2)})
    assert list(tenfold.open(bucket.url)) == ["w"]


def test_wrong_or_missing_credentials_are_refused(bucket, monkeypatch):
    bucket["m.safetensors"] = safetensors.numpy.save({"w": ramp(2)})
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "SignatureDoesNotMatch" in cli("ls", bucket.url + "m.safetensors", status=2).stderr
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "set both" in cli("ls", bucket.url + "m.safetensors", status=2).stderr
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "set AWS_ACCESS_KEY_ID" in cli("ls", bucket.url + "m.safetensors", status=2).stderr


def test_an_object_that_is_replaced_is_an_error(bucket):
    bucket["m"] = safetensors.numpy.save(TENSORS)
    archive = tenfold.open(bucket.url + "m")
    bucket["m"] = safetensors.numpy.save({k: v + 1 for k, v in TENSORS.items()})
    with pytest.raises(OSError, match="changed on the server"):
        tenfold.load(archive)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (f"m.{kind}", {})
            for kind in ("safetensors", "gguf", "npz", "pt", "onnx", "h5", "carton")
        ),
        ("m.npz", {"compress": True}),
        ("m.zt", {"align": 32 << 20}),
        ("m.onnx", {"external_data": True}),
        *((f"m.{kind}", {"max_shard_size": "10MB"}) for kind in ("safetensors", "gguf", "zt")),
    ],
)
def test_an_upload_has_the_bytes_of_a_local_save(name, options, bucket):
    tenfold.save(TENSORS, bucket.url + name, **options)
    tenfold.save(TENSORS, name, **options)
    assert bucket.names() == sorted(os.listdir())
    for each in os.listdir():
        assert bucket[each] == Path(each).read_bytes()
    assert_same(tenfold.load(bucket.url), TENSORS)
    assert bucket.unfinished() == []


def test_a_header_that_is_filled_in_later_may_lie_across_two_parts(bucket):
    for size in range((8 << 20) - 256, 8 << 20, 64):
        tensors = {"a": np.ones(size, "u1"), "b" * 100: TENSORS["a"]}
        tenfold.save(tensors, bucket.url + "m.npz")
        assert_same(dict(np.load(io.BytesIO(bucket["m.npz"]))), tensors)


def test_a_writer_and_a_conversion_in_place_upload_too(bucket):
    with tenfold.Writer(bucket.url + "m.pt") as writer:
        writer.add("w", TENSORS["a"])
        assert bucket.names() == []
    url = bucket.url + "m.pt"
    assert "pass --force" in cli("convert", url, url, "--dtype", "f64", status=2).stderr
    cli("convert", url, url, "--dtype", "f64", "--force")
    assert_same(torch.load(io.BytesIO(bucket["m.pt"]))["w"], TENSORS["a"].astype("f8"))
    assert os.listdir() == []


@pytest.mark.parametrize("options", [{}, {"max_shard_size": "1MB"}])
def test_a_save_that_fails_leaves_what_was_there_and_no_parts(options, bucket):
    name = "new.safetensors" if options else "m.safetensors"
    bucket["m.safetensors"] = b"old"
    tensors = {"fine": np.ones(10_000_000, "f4"), "too large": TENSORS["a"]}
    with pytest.raises(tenfold.CastError):
        tenfold.save(tensors, bucket.url + name, dtype="float16", **options)
    assert (bucket.names(), bucket["m.safetensors"]) == (["m.safetensors"], b"old")
    assert bucket.unfinished() == []


@pytest.mark.parametrize(("old", "new"), [("10MB", "10MB"), ("10MB", None), (None, "10MB")])
def test_a_set_is_not_replaced(old, new, bucket):
    tenfold.save(TENSORS, bucket.url, max_shard_size=old)
    with pytest.raises(FileExistsError, match="cannot swap several files"):
        tenfold.save({k: -v for k, v in TENSORS.items()}, bucket.url, max_shard_size=new)
    assert_same(tenfold.load(bucket.url), TENSORS)


def test_a_model_folder_goes_up_and_comes_down_whole(bucket):
    tenfold.save(TENSORS, "m/")
    Path("m/code").mkdir()
    Path("m/code/__init__.py").touch()
    Path("m/config.json").write_text('{"model_type": "llama", "dtype": "float32"}')
    with pytest.raises(tenfold.CastError):
        tenfold.convert("m", bucket.url, dtype="float16")
    assert (bucket.names(), bucket.unfinished()) == ([], [])
    tenfold.convert("m", bucket.url[:-1], dtype="float64", max_shard_size="30MB")
    assert b'"float64"' in bucket["config.json"]
    with pytest.raises(FileExistsError, match="cannot swap several files"):
        tenfold.convert("m", bucket.url, force=True)
    tenfold.convert(bucket.url, "back", dtype="float32")
    assert Path("back/code/__init__.py").exists()
    assert_same(safetensors.numpy.load_file("back/model.safetensors"), TENSORS)


def test_a_zarr_store_is_written_and_read(bucket):
    tenfold.save(TENSORS, bucket.url + "m.zarr")
    tenfold.save(TENSORS, "m.zarr")
    assert {name: bucket[name] for name in bucket.names()} == {
        str(path): path.read_bytes() for path in Path("m.zarr").rglob("*") if path.is_file()
    }
    assert_same(tenfold.load(bucket.url + "m.zarr"), TENSORS)
    with pytest.raises(FileExistsError, match="another prefix"):
        tenfold.save(TENSORS, bucket.url + "m.zarr")


def test_a_training_checkpoint_is_read(bucket):
    run = ROOT / "tests/python/checkpoints/samples/deepspeed/zero3"
    for path in run.rglob("*"):
        if path.is_file():
            bucket[str(path.relative_to(run))] = path.read_bytes()
    assert_same(tenfold.load(bucket.url), tenfold.load(run))
