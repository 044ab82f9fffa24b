"""Servers that fail, redirect or want credentials: the right bytes, or a clear error."""

import base64
import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import COMMAND, assert_same, cli, ramp

import tenfold

TENSORS = {"a": ramp(1500, 1000), "b": -ramp(700, 1000), "c": ramp(5)}


@pytest.fixture
def url(server):
    safetensors.numpy.save_file(TENSORS, "m.safetensors")
    return server.url + "/m.safetensors"


def hang_up(request):
    request.close_connection = True
    return True


@pytest.mark.parametrize(
    "fault",
    [
        hang_up,
        lambda request: request.answer(503),
        lambda request: request.answer(500, body=b"<html>"),
        lambda request: request.answer(429, {"Retry-After": 0}),
        lambda request: request.answer(429, {"RateLimit": '"resolvers";r=0;t=0'}),
        lambda request: request.send_file(cut_after=1000),
    ],
)
def test_a_failure_that_passes_is_retried(fault, server, url):
    seen = set()

    def once_for_each_range(request):
        end = request.headers["Range"].partition("-")[2]
        is_new = end not in seen
        seen.add(end)
        return is_new and fault(request)

    server.fault = once_for_each_range
    assert_same(tenfold.load(url), TENSORS)
    assert len(server.requests) > len(seen)


def test_a_dropped_connection_goes_on_where_it_stopped(server, url):
    server.fault = lambda request: request.send_file(cut_after=100_001)
    assert_same(tenfold.load(url), TENSORS)
    assert server.sent < 1.05 * os.path.getsize("m.safetensors")


def test_a_failure_that_stays_ends_with_its_cause_and_writes_nothing(server, url):
    server.fault = lambda request: request.number > 0 and request.answer(503)
    errors = cli("convert", url, "out.zt", "--threads", 1, status=2).stderr
    assert (
        errors
        == f'tenfold: {url}: tensor "a": the server answers HTTP 503; gave up after 7 attempts\n'
    )
    assert len(server.requests) == 8
    assert os.listdir() == ["m.safetensors"]


@pytest.mark.parametrize("header", [{"Retry-After": 3600}, {"RateLimit": '"api";r=0;t=3600'}])
def test_a_long_wait_is_reported_and_not_waited(header, server, url):
    server.fault = lambda request: request.answer(429, header)
    assert "asks for a wait of 3600 seconds" in cli("ls", url, status=2).stderr


def test_a_proxys_password_is_not_printed(url, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://me:hunter2#@127.0.0.1:port")
    assert "hunter2" not in cli("ls", url, status=2).stderr


def test_a_redirect_that_is_signed_for_one_range_is_got_again_without(server, other, url):
    def signed(request):
        return request.answer(
            302, {"Location": f"{other.url}{request.path}?{request.headers.get('Range', 'all')}"}
        )

    server.fault = signed
    other.fault = lambda request: (
        not request.path.endswith(("?all", f"?{request.headers['Range']}")) and request.answer(403)
    )
    assert_same(tenfold.open(url)["b"][::100].numpy(), TENSORS["b"][::100])
    archive = tenfold.open(url)
    server.moved()
    assert_same(tenfold.load(archive, threads=1), TENSORS)
    assert len(server.requests) == 1


def test_a_server_that_stalls_times_out(server, url, monkeypatch):
    monkeypatch.setenv("TENFOLD_TIMEOUT", "1")
    over = threading.Event()
    server.fault = lambda request: over.wait()
    assert "timed out" in cli("ls", url, status=2).stderr
    assert len(server.requests) == 3
    over.set()


def test_an_interrupt_does_not_wait_for_the_server(server, url, monkeypatch):
    monkeypatch.setenv("TENFOLD_TIMEOUT", "3600")
    stalled, over = threading.Event(), threading.Event()
    server.fault = lambda request: request.number > 0 and (stalled.set() or over.wait())
    with subprocess.Popen([COMMAND, "convert", url, "out.zt"]) as process:
        assert stalled.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    over.set()
    assert os.listdir() == ["m.safetensors"]


@pytest.mark.parametrize("change", ["values", "shorter", "gone"])
def test_an_object_that_changes_is_an_error(change, url):
    archive = tenfold.open(url)
    safetensors.numpy.save_file(
        {k: v + 1 for k, v in TENSORS.items()} if change == "values" else {"a": ramp(9)}, "new"
    )
    os.replace("new", "elsewhere" if change == "gone" else "m.safetensors")
    if change == "gone":
        os.remove("m.safetensors")
    with pytest.raises(OSError, match='m.safetensors: tensor "b": it changed on the server'):
        tenfold.load(archive, include="b")


@pytest.mark.parametrize(
    ("content_range", "size", "message"),
    [
        ("bytes 5-9/9999999", 5, "sent the range"),
        ("bytes 0-9/*", 10, "sent the range"),
        ("bytes 0-65535/9999999", 70_000, "more than was asked"),
    ],
)
def test_other_bytes_than_were_asked_for_are_refused(content_range, size, message, server, url):
    server.fault = lambda request: request.answer(
        206, {"Content-Range": content_range}, bytes(size)
    )
    assert message in cli("verify", url, status=2).stderr


def test_a_server_that_ignores_ranges_is_downloaded_once_with_a_notice(server):
    tenfold.save(TENSORS, "set/", max_shard_size="5MB")
    server.fault = lambda request: request.send_file(ranges=False)
    done = cli("convert", server.url + "/set/", "out.npz")
    assert done.stderr.count("\n") == done.stderr.count("ignores ranges") == 1
    assert_same(dict(np.load("out.npz")), TENSORS)
    assert server.sent == sum(path.stat().st_size for path in Path("set").iterdir())


def test_redirects_are_followed_once_and_again_when_they_expire(server, other, url):
    ticket = [1]
    server.fault = lambda request: request.answer(
        302, {"Location": f"{other.url}{request.path}?t={ticket[0]}"}
    )
    other.fault = lambda request: (
        not request.path.endswith(f"t={ticket[0]}") and request.answer(403)
    )
    archive = tenfold.open(url)
    assert_same(tenfold.load(archive), TENSORS)
    assert len(server.requests) == 1
    ticket[0] = 2
    assert_same(tenfold.load(archive), TENSORS)


@pytest.mark.parametrize(
    ("target", "message"),
    [("/m.safetensors", "more than 10 times"), ("file:///m", "not http or https")],
)
def test_a_redirect_that_leads_nowhere_is_an_error(target, message, server, url):
    server.fault = lambda request: request.answer(302, {"Location": target})
    assert message in cli("ls", url, status=2).stderr


@pytest.fixture(params=["http", "s3", "hf"])
def secret_url(request, server, monkeypatch):
    """A URL of m.safetensors whose credentials all hold "hunter2"."""
    safetensors.numpy.save_file(TENSORS, "m.safetensors")
    for name in ("HF_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "hunter2\n")
    monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    return {
        "http": server.url.replace("//", "//me:hunter2@") + "/m.safetensors?token=hunter2",
        "s3": "s3://bucket/m.safetensors",
        "hf": "hf://org/repo/m.safetensors",
    }[request.param]


def test_credentials_follow_a_redirect_only_within_their_origin(secret_url, server, other):
    server.fault = lambda request: request.answer(
        307, {"Location": f"{other.url}/m.safetensors" if request.path == "/next" else "/next"}
    )
    assert_same(tenfold.load(secret_url), TENSORS)
    basic = "Basic " + base64.b64encode(b"me:hunter2").decode()
    assert len(server.requests) == 2
    for _, _, headers, _ in server.requests:
        assert headers["Authorization"].startswith(
            (basic, "Bearer hunter2", "AWS4-HMAC-SHA256 Credential=hunter2/")
        )
    for _, path, headers, _ in other.requests:
        assert "hunter2" not in path + str(headers)
        assert "Authorization" not in headers


def test_credentials_appear_in_no_output(secret_url, server):
    server.fault = lambda request: request.send_file("/m.safetensors")
    archive = tenfold.open(secret_url)
    tenfold.stats(secret_url, html="python.html")
    with pytest.raises(KeyError) as missing:
        archive["none"]
    runs = [cli(command, secret_url) for command in ("ls", "hash", "verify")]
    runs += [
        cli("stats", secret_url, "--html", "s.html"),
        cli("diff", secret_url, secret_url, "--html", "d.html"),
    ]
    runs += [
        cli("convert", "m.safetensors", secret_url, status=2),
        cli("show", secret_url, "none", status=2),
    ]
    body = b"<Error><Code>Denied</Code><Message>hunter2</Message></Error>"
    server.fault = lambda request: request.answer(403, {"X-Error-Message": "hunter2"}, body)
    runs += [cli(command, secret_url, status=2) for command in ("ls", "verify")]
    assert "access is denied (HTTP 403 Denied)" in runs[-1].stderr
    texts = [
        repr(archive),
        str(missing.value),
        *(page.read_text() for page in Path().glob("*.html")),
    ]
    assert "hunter2" not in "".join(texts + [run.stdout + run.stderr for run in runs])


@pytest.mark.parametrize(
    ("source", "folder"),
    [
        ("hf://org/repo", "org/repo/resolve/main"),
        ("hf://org/repo@v1/sub/model.safetensors", "org/repo/resolve/v1/sub"),
        ("hf://org/repo@refs/pr/7/sub", "org/repo/resolve/refs%2Fpr%2F7/sub"),
        ("hf://datasets/org/repo@refs%2Fpr%2F7/", "datasets/org/repo/resolve/refs%2Fpr%2F7"),
    ],
)
def test_a_hub_url_becomes_the_hubs_path(source, folder, server, url, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    server.fault = lambda request: (
        request.path == f"/{folder}/model.safetensors" and request.send_file("/m.safetensors")
    )
    assert list(tenfold.open(source)) == list(TENSORS)
    assert all("Authorization" not in headers for _, _, headers, _ in server.requests)


def test_a_repository_without_a_usual_name_is_listed_page_by_page(server, other, monkeypatch):
    def listing(request):
        if not request.path.startswith("/api/models/org/repo/tree/main?"):
            return False
        is_second = "cursor=2" in request.path
        files = [
            {"type": "file", "path": "q8.gguf" if is_second else "q4.gguf"},
            {"type": "directory", "path": "x.pt"},
        ]
        link = {} if is_second else {"Link": f'<{other.url}/?cursor=2>; rel="next"'}
        return request.answer(200, link, json.dumps(files).encode())

    monkeypatch.setenv("HF_ENDPOINT", server.url)
    server.fault = listing
    assert 'name one of "q4.gguf", "q8.gguf"\n' in cli("ls", "hf://org/repo", status=2).stderr
    assert other.requests == []


def test_a_folder_opens_where_absent_files_are_forbidden(server):
    tenfold.save(TENSORS, "set/", max_shard_size="5MB")
    server.fault = lambda request: not os.path.exists("." + request.path) and request.answer(403)
    assert sorted(tenfold.open(server.url + "/set/")) == list(TENSORS)
    server.fault = lambda request: not os.path.isfile("." + request.path) and request.answer(403)
    assert sorted(tenfold.open(server.url + "/set")) == list(TENSORS)
    assert "access is denied" in cli("ls", server.url + "/other/", status=2).stderr


@pytest.mark.parametrize("fault", ["changed", "more than its range"])
def test_ranges_that_do_not_belong_together_are_an_error(fault, server, url):
    data = Path("m.safetensors").read_bytes()

    def send(request):
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        body, is_later = data[first : last + 1], request.number > 0
        last -= is_later and fault != "changed"
        headers = {
            "ETag": '"1"',
            "Last-Modified": f"Mon, 0{1 + (is_later and fault == 'changed')} Jan 2024 00:00:00 GMT",
            "Content-Range": f"bytes {first}-{last}/{len(data)}",
        }
        return request.answer(206, headers, body)

    server.fault = send
    with pytest.raises(OSError, match=fault):
        tenfold.load(url)


def test_a_chunked_body_that_is_longer_than_its_range_is_an_error(server, url):
    size = os.path.getsize("m.safetensors")

    def send(request):
        first = int(request.headers["Range"].removeprefix("bytes=").partition("-")[0])
        request.wfile.write(
            f"HTTP/1.1 206 OK\r\nContent-Range: bytes {first}-{first + 3}/{size}\r\n"
            "Transfer-Encoding: chunked\r\n\r\n8\r\n12345678\r\n0\r\n\r\n".encode()
        )
        return True

    server.fault = send
    assert "more than its range" in cli("ls", url, status=2).stderr


def test_a_server_that_names_no_version_is_read_with_a_warning(server, url):
    data = Path("m.safetensors").read_bytes()

    def send(request):
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        headers = {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
        return request.answer(206, headers, data[first : last + 1])

    server.fault = send
    assert cli("convert", url, "out.npz").stderr.count("no ETag or Last-Modified") == 1
    assert_same(dict(np.load("out.npz")), TENSORS)


def test_a_wait_that_the_server_asks_for_is_told(server, url):
    server.fault = lambda request: request.number == 0 and request.answer(429, {"Retry-After": 1})
    assert "HTTP 429; waiting 1 seconds, as it asks" in cli("ls", url).stderr


@pytest.mark.parametrize("redirect", [None, "", "absolute"])
def test_the_escapes_of_a_signed_url_stay_as_they_are(redirect, server, url):
    signed = "/m.safetensors?a=%2b%2B+%7e~&b=%c3%A9"
    if redirect is not None:
        location = (server.url if redirect else "") + signed
        server.fault = lambda request: (
            request.path == "/start" and request.answer(302, {"Location": location})
        )
    tenfold.open(server.url + (signed if redirect is None else "/start"))
    assert server.requests[-1][1] == signed


FAILING_LOOKUP = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <unistd.h>
int getaddrinfo(const char* name, const char* port, const struct addrinfo* hints,
                struct addrinfo** out) {
  if (access("outage", F_OK) == 0) return EAI_AGAIN;
  return ((__typeof__(&getaddrinfo))dlsym(RTLD_NEXT, "getaddrinfo"))("127.0.0.1", port, hints, out);
}
"""


@pytest.mark.heavy
def test_a_failed_look_up_is_tried_again_once_the_host_has_answered(server, url):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "lookup.so"],
        input=FAILING_LOOKUP.encode(),
        check=True,
    )
    named = url.replace("127.0.0.1", "models.test")
    env = os.environ | {"LD_PRELOAD": os.path.abspath("lookup.so")}
    Path("outage").touch()
    assert "resolve" in cli("ls", named, status=2, env=env).stderr
    os.remove("outage")

    def outage_while_more_connections_open(request):
        if request.number == 0:
            Path("outage").touch()
        if request.number == 1:
            time.sleep(0.3)
            os.remove("outage")

    server.fault = outage_while_more_connections_open
    cli("convert", named, "out.npz", env=env)
    assert_same(dict(np.load("out.npz")), TENSORS)
