"""A real S3 server on loopback, and a relay before it that counts, delays and spoils requests."""

import contextlib
import json
import os
import re
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.fs

KEY, SECRET, REGION, BUCKET = "TESTKEY0123456789", "test-secret-0123456789", "us-east-1", "lake"
START_TIMEOUT_S = 90


def variables(port: int) -> dict[str, str]:
    """With all of these set, the AWS library contacts nothing but the endpoint."""
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": REGION,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
    }


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextlib.contextmanager
def seaweed(folder: Path) -> Iterator[tuple[int, pyarrow.fs.S3FileSystem]]:
    """The port of a new server that has BUCKET, and a client of it."""
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {
        "name": "test",
        "credentials": credentials,
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = _free_ports(len(names))
    command = [
        os.environ["WEED"],
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-dir={folder}",
    ]
    command += ["-s3", "-s3.config=users.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.socket"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=1000", "-volume.max=16"]
    command += ["-filer.localSocket=filer.socket", "-master.electionTimeout=1s"]
    command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    os.environ.update(variables(ports[0]))
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        files = pyarrow.fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region=REGION,
            endpoint_override=f"127.0.0.1:{ports[0]}",
            scheme="http",
            allow_bucket_creation=True,
        )
        deadline = time.monotonic() + START_TIMEOUT_S
        while True:
            try:
                files.create_dir(BUCKET)
                break
            except OSError:
                assert process.poll() is None and time.monotonic() < deadline, (
                    folder / "log"
                ).read_text()
                time.sleep(0.2)
        yield ports[0], files
    finally:
        process.kill()
        process.wait()


@dataclass
class Request:
    method: str
    path: str
    size_bytes: int  # of the range that it asks for, or 0
    arrived_s: float = field(default_factory=time.perf_counter)


class Relay(socketserver.ThreadingTCPServer):
    """`spoil` may answer a request itself with bytes, or say how many of its reply to pass on."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, port: int, delay_s: float = 0, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Relaying)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.target, self.delay_s = ("127.0.0.1", port), delay_s
        self.port: int = self.server_address[1]
        self.requests: list[Request] = []
        self.spoil: Callable[[Request], bytes | int | None] = lambda _: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def fetched_bytes(self) -> int:
        return sum(each.size_bytes for each in self.requests)


class _Relaying(socketserver.StreamRequestHandler):
    """The requests of a reader have no bodies."""

    server: Relay
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.left_bytes: int | None = None
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as target:
            threading.Thread(target=self.pass_replies, args=(target,), daemon=True).start()
            while head := b"".join(iter(lambda: self.rfile.readline().lstrip(b"\r\n"), b"")):
                method, path = head.decode().split()[:2]
                span = re.search(rb"(?i)\nrange: bytes=(\d+)-(\d+)", head)
                request = Request(method, path, int(span[2]) - int(span[1]) + 1 if span else 0)
                self.server.requests.append(request)
                time.sleep(self.server.delay_s)
                fault = self.server.spoil(request)
                if isinstance(fault, bytes):
                    self.request.sendall(fault)
                else:
                    self.left_bytes = fault
                    target.sendall(head + b"\r\n")
            target.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, target: socket.socket) -> None:
        room = memoryview(bytearray(1 << 18))
        with contextlib.suppress(OSError):
            while count := target.recv_into(room):
                if self.left_bytes is not None and count >= self.left_bytes:
                    self.request.sendall(room[: self.left_bytes])
                    break
                self.left_bytes = self.left_bytes and self.left_bytes - count
                self.request.sendall(room[:count])
            self.request.shutdown(socket.SHUT_RDWR)
