"""Uploads to stand-ins for S3 that fail, or that another writer uses too."""

import base64
import hashlib

import pytest
import safetensors.numpy
from helpers import ramp

import tenfold

TENSORS = {"a": ramp(1500, 1000), "b": -ramp(700, 1000), "c": ramp(5)}


def test_with_only_the_right_to_write_the_server_is_asked_not_to_replace(server, monkeypatch):
    def store(request):
        if request.command == "POST" and "uploadId" in request.path:
            assert request.headers["If-None-Match"] == "*"
            return request.answer(412)
        return request.answer(
            403 if request.command == "GET" else 200, body=b"<R><UploadId>1</UploadId></R>"
        )

    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.fault = store
    with pytest.raises(FileExistsError, match="pass force=True"):
        tenfold.save({"w": ramp(2)}, "s3://b/m.npz", force=False)
    assert server.requests[-1][0] == "DELETE"


@pytest.mark.parametrize("refuses_a_part", [False, True])
def test_an_upload_retries_what_passes_and_is_aborted_by_what_does_not(
    refuses_a_part, server, monkeypatch
):
    parts, joins = {}, []

    def store(request):
        if request.path.endswith("?uploads="):
            return request.answer(200, body=b"<R><UploadId>a+b</UploadId></R>")
        if request.command == "PUT":
            number = int(request.path.partition("partNumber=")[2][0])
            is_retry, parts[number] = number in parts, request.body
            return request.answer(
                503 if not is_retry else 403 if refuses_a_part else 200, {"ETag": f'"{number}"'}
            )
        joins.append(request.command)
        failure = b"<Error><Code>InternalError</Code></Error>"
        return request.answer(
            200, body=failure if len(joins) == 1 else b"<CompleteMultipartUploadResult/>"
        )

    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.fault = store
    if refuses_a_part:
        with pytest.raises(OSError, match="s3://b/m.safetensors: access is denied"):
            tenfold.save(TENSORS, "s3://b/m.safetensors")
    else:
        tenfold.save(TENSORS, "s3://b/m.safetensors")
        assert parts[1] + parts[2] == safetensors.numpy.save(TENSORS)
    assert joins == (["DELETE"] if refuses_a_part else ["POST", "POST"])
    assert server.requests[-1][1] == "/b/m.safetensors?uploadId=a%2Bb"


def test_an_object_that_appears_during_an_upload_is_kept(server, monkeypatch):
    def store(request):
        if request.command != "GET":
            return request.answer(200, {"ETag": '"1"'}, b"<R><UploadId>1</UploadId></R>")
        has_begun = any(command == "POST" for command, *_ in server.requests)
        return request.answer(200, body=b"x") if has_begun else request.answer(404)

    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.fault = store
    with pytest.raises(FileExistsError, match="pass force=True"):
        tenfold.save({"w": ramp(2)}, "s3://b/m.npz", force=False)
    assert server.requests[-1][0] == "DELETE"


def test_a_lasting_error_in_joining_the_parts_is_named_and_not_tried_again(server, monkeypatch):
    def store(request):
        if request.command == "POST" and "uploadId" in request.path:
            return request.answer(200, body=b"<Error><Code>InvalidPart</Code></Error>")
        status = 404 if request.command == "GET" else 200
        return request.answer(status, body=b"<R><UploadId>1</UploadId></R>")

    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.fault = store
    with pytest.raises(OSError, match="InvalidPart"):
        tenfold.save({"w": ramp(2)}, "s3://b/m.npz")
    assert [command for command, *_ in server.requests].count("POST") == 2


def store_that(join, look=404):
    """A stand-in that takes parts. `join` answers the request that ends the upload."""

    def store(request):
        if request.command == "GET":
            return request.answer(look)
        if request.command == "POST" and "uploadId" in request.path:
            status = join(request)
            done = b"<CompleteMultipartUploadResult/>"
            return request.answer(status, body=done if status == 200 else b"")
        return request.answer(200, {"ETag": '"1"'}, b"<R><UploadId>1</UploadId></R>")

    return store


def conditions(server):
    joins = (h for command, path, h, _ in server.requests if command == "POST" and "Id" in path)
    return [headers["If-None-Match"] for headers in joins]


@pytest.mark.parametrize("status", [409, 412])
def test_an_object_that_appears_after_the_last_look_is_kept(status, server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.fault = store_that(lambda request: status if request.headers["If-None-Match"] else 200)
    with pytest.raises(FileExistsError, match="pass force=True"):
        tenfold.save({"w": ramp(2)}, "s3://b/m.npz", force=False)
    tenfold.save({"w": ramp(2)}, "s3://b/m.npz", force=True)
    assert conditions(server) == ["*", None]


def test_a_server_without_conditional_writes_is_written_to_only_after_a_look(server, monkeypatch):
    def join(request):
        return 501 if request.headers["If-None-Match"] else 200

    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.fault = store_that(join, look=403)
    with pytest.raises(FileExistsError, match="nor takes conditional writes"):
        tenfold.save({"w": ramp(2)}, "s3://b/m.npz", force=False)
    server.fault = store_that(join)
    tenfold.save({"w": ramp(2)}, "s3://b/m.npz", force=False)
    assert conditions(server) == ["*", "*", None]


def test_a_refusal_after_a_lost_answer_may_be_about_our_own_object(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.fault = store_that(lambda request: 503 if len(conditions(server)) == 1 else 412)
    with pytest.raises(OSError, match="may or may not have been saved"):
        tenfold.save({"w": ramp(2)}, "s3://b/m.npz", force=False)


def test_each_part_carries_its_checksum(server, monkeypatch):
    store, parts = store_that(lambda request: 200), []

    def recording(request):
        if request.command == "PUT":
            parts.append((request.headers["Content-MD5"], hashlib.md5(request.body).digest()))
        return store(request)

    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.fault = recording
    tenfold.save(TENSORS, "s3://b/m.safetensors")
    assert [base64.b64decode(sent) == digest for sent, digest in parts] == [True, True]
