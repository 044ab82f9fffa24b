"""Servers on loopback, for the tests and the benchmark of URLs."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

WEED = Path(__file__).parents[2] / "build/seaweedfs/bin/weed"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def running(command, log, is_ready):
    with open(log, "w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            deadline = time.monotonic() + 120
            while not is_ready():
                assert process.poll() is None, Path(log).read_text()
                assert time.monotonic() < deadline, Path(log).read_text()
                time.sleep(0.05)
            yield
        finally:
            process.kill()


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def nginx(root, work):
    """Yields an http and an https URL. The certificate is `work`/cert.pem."""
    plain, secure = free_ports(2)
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"{make} {files}".split(), cwd=work, check=True, capture_output=True)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (work / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
          {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
          access_log off; sendfile on; root {root};
          server {{
            listen 127.0.0.1:{plain}; listen 127.0.0.1:{secure} ssl;
            ssl_certificate cert.pem; ssl_certificate_key key.pem;
            location ~ ^/downgrade/(.*) {{ return 302 http://127.0.0.1:{plain}/$1; }}
          }}
        }}""")
    program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
    command = [program, "-p", work, "-c", "nginx.conf", "-e", "stderr"]
    with running(command, work / "log", lambda: listens(secure)):
        yield f"http://127.0.0.1:{plain}", f"https://127.0.0.1:{secure}"


@contextlib.contextmanager
def seaweedfs(work, key, secret):
    """Yields the endpoint, and a boto3 client. There is a bucket called "models"."""
    import boto3
    import botocore.config
    import botocore.exceptions

    identity = {"name": "test", "actions": ["Admin", "Read", "Write", "List"]}
    identity["credentials"] = [{"accessKey": key, "secretKey": secret}]
    (work / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = free_ports(len(names))
    command = [WEED, "server", "-s3", f"-dir={work}", f"-s3.config={work}/s3.json", "-ip=127.0.0.1"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-master.peers=none"]
    command += ["-volume.max=100", "-volume.minFreeSpace=0", "-master.volumeSizeLimitMB=256"]
    command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    endpoint = f"http://127.0.0.1:{ports[0]}"
    config = botocore.config.Config(retries={"total_max_attempts": 1}, proxies={})
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=endpoint,
        aws_access_key_id=key,
        aws_secret_access_key=secret,
        config=config,
    )

    def takes_objects():
        if not listens(ports[0]):
            return False
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="models")
            return client.put_object(Bucket="models", Key="ready", Body=bytes(4096))
        except botocore.exceptions.ClientError:
            return False

    with running(command, work / "log", takes_objects):
        yield endpoint, client


class Handler(BaseHTTPRequestHandler):
    """Serves files with ranges and ETags, unless the server's `fault` answers first."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.number = len(self.server.requests)
            self.server.requests.append(
                (self.command, self.path, self.headers, self.client_address)
            )
        time.sleep(self.server.delay)
        if not self.server.fault(self):
            self.send_file()

    do_HEAD = do_PUT = do_POST = do_DELETE = do_CONNECT = do_GET

    def answer(self, status, headers=None, body=b"", size=None):
        self.send_response(status)
        for name, value in {"Content-Length": size or len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
        return True

    def send_file(self, path=None, ranges=True, cut_after=None):
        name = urllib.parse.unquote((path or self.path).partition("?")[0])
        path = self.server.root / name.lstrip("/")
        if not path.is_file():
            return self.answer(404)
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            headers = {"ETag": f'"{status.st_ino}-{status.st_mtime_ns}"'}
            begin, end = 0, status.st_size
            asked = ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            if asked:
                begin, end = int(asked[1]), min(end, int(asked[2]) + 1)
                if begin >= end:
                    return self.answer(416)
                headers["Content-Range"] = f"bytes {begin}-{end - 1}/{status.st_size}"
            self.answer(206 if asked else 200, headers, size=end - begin)
            if self.command == "HEAD":
                return True
            if cut_after is not None and begin + cut_after < end:
                end, self.close_connection = begin + cut_after, True
            with self.server.lock:
                self.server.sent += end - begin
            started = time.monotonic()
            for at in range(begin, end, 1 << 18):
                count = min(1 << 18, end - at)
                if rate := self.server.rate:
                    time.sleep(max(0, started + (at + count - begin) / rate - time.monotonic()))
                self.connection.sendfile(file, at, count)
        return True


class Server(ThreadingHTTPServer):
    """Adds `delay` seconds to each request, and caps each connection at `rate` bytes a second."""

    request_queue_size = 128

    def __init__(self, root, delay=0, rate=0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.delay, self.rate = Path(root).absolute(), delay, rate
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda request: False
        self.lock = threading.Lock()
        self.requests, self.sent = [], 0

    def handle_error(self, *arguments):
        pass  # Clients hang up when they give up.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def moved(self):
        """The bytes sent and the requests seen since the last call."""
        with self.lock:
            figures = self.sent, len(self.requests)
            self.requests, self.sent = [], 0
        return figures
