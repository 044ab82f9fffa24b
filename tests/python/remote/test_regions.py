"""Which host a bucket is asked for at, and how the request is signed. botocore is the reference.

Amazon's host names are only ever given to a proxy on loopback, which answers for them itself.
"""

import ssl
import subprocess
import urllib.parse
from pathlib import Path

import boto3
import botocore.auth
import botocore.awsrequest
import botocore.credentials
import pytest
import safetensors.numpy
from helpers import assert_same, cli, ramp

import tenfold

TENSORS = {"w": ramp(100_000)}
REGIONS = {"east": "us-east-1", "west": "eu-west-1", "south": "ap-south-1"}


@pytest.fixture(autouse=True)
def _keys(monkeypatch, server):
    safetensors.numpy.save_file(TENSORS, "m.safetensors")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a/b+c:d")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "token")
    monkeypatch.setenv("https_proxy", server.url)
    monkeypatch.delenv("AWS_ENDPOINT_URL")


def is_signed_for(region, request):
    fields = dict(
        f.split("=") for f in request.headers["Authorization"].split(" ", 1)[1].split(", ")
    )
    headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
    same = botocore.awsrequest.AWSRequest(request.command, "http://host" + request.path, headers)
    same.context["timestamp"] = headers["x-amz-date"]
    credentials = botocore.credentials.Credentials("key", "a/b+c:d", "token")
    signer = botocore.auth.S3SigV4Auth(credentials, "s3", region)
    text = signer.string_to_sign(same, signer.canonical_request(same))
    return signer.signature(text, same) == fields["Signature"]


@pytest.mark.parametrize(
    ("bucket", "settings"),
    [
        ("models", "region = eu-west-1"),
        ("models", "region = cn-north-1"),
        ("Models", "region = eu-west-1"),
        ("my.models", "region = eu-west-1"),
        ("my_models", "region = eu-west-1"),
        ("ab", "region = eu-west-1"),
        ("models", "region = eu-west-1\ns3 =\n addressing_style = path"),
        ("models", "endpoint_url = https://store.test"),
        ("models", "endpoint_url = https://s3.eu-west-1.amazonaws.com"),
        ("models", "endpoint_url = https://store.test:9000\ns3 =\n addressing_style = virtual"),
        ("models", "endpoint_url = https://127.0.0.2\ns3 =\n addressing_style = virtual"),
    ],
)
def test_the_host_is_the_one_that_botocore_asks(bucket, settings, server):
    Path("config").write_text(f"[default]\n{settings}\n")
    hosts = []

    def stop(request, **_):
        url = urllib.parse.urlsplit(request.url)
        hosts.append(f"{url.hostname}:{url.port or 443}")
        raise InterruptedError

    client = boto3.Session().client("s3")
    client.meta.events.register("request-created.s3", stop)
    with pytest.raises(InterruptedError):
        client.get_object(Bucket=bucket, Key="m.pt")
    server.fault = lambda request: request.answer(403)
    cli("ls", f"s3://{bucket}/m.pt", status=2)
    assert server.requests[0][:2] == ("CONNECT", hosts[0])


def test_buckets_of_two_regions_are_each_found_at_their_own_host(server, monkeypatch):
    names = ",".join(f"DNS:*.s3.{region}.amazonaws.com" for region in REGIONS.values())
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = f"-addext subjectAltName={names} -keyout key.pem -out cert.pem"
    subprocess.run(f"{make} {files}".split(), check=True, capture_output=True)
    monkeypatch.setenv("AWS_CA_BUNDLE", "cert.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    parts = []

    def amazon(request):
        if request.command == "CONNECT":
            request.answer(200)
            request.request = tls.wrap_socket(request.connection, server_side=True)
            request.setup()
            return True
        bucket, _, region, *_ = request.headers["Host"].split(".")
        if region != REGIONS[bucket]:
            return request.answer(301, {"x-amz-bucket-region": REGIONS[bucket]})
        if not is_signed_for(region, request):
            return request.answer(403)
        if bucket == "west":
            return request.send_file()
        if request.command == "PUT":
            parts.append(request.body)
        result = b"CompleteMultipartUploadResult"
        body = b"<%s><UploadId>a+b/=</UploadId></%s>" % (result, result)
        return request.answer(404 if request.command == "GET" else 200, body=body)

    server.fault = amazon
    cli("convert", "s3://west/m.safetensors", "s3://south/é +=.safetensors")
    assert_same(safetensors.numpy.load(b"".join(parts)), TENSORS)


def test_an_endpoint_that_names_the_region_in_its_error_is_signed_for_it(server, monkeypatch):
    error = b"<Error><Code>AuthorizationHeaderMalformed</Code><Region>garage</Region></Error>"
    server.fault = lambda request: (
        request.send_file("/m.safetensors")
        if is_signed_for("garage", request)
        else request.answer(400, body=error)
    )
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    assert_same(tenfold.load("s3://models/a+b c.safetensors", threads=1), TENSORS)
    assert sum("/us-east-1/" in headers["Authorization"] for *_, headers, _ in server.requests) == 1


def test_a_region_that_is_no_word_is_not_followed(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    server.fault = lambda request: request.answer(301, {"x-amz-bucket-region": "store.test/"})
    assert "HTTP 301" in cli("ls", "s3://models/m.pt", status=2).stderr
    assert len(server.requests) == 1
