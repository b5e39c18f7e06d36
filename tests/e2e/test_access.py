"""Flags, tokens, TLS, and the checks of Origin and Host."""

import http.client
import os
import re
import ssl
import subprocess

import pytest
from harness import ROOT

ONE = {"from": {"columns": {"x": [1]}}}
TOKEN = "correct-horse"


@pytest.fixture
def run(sluice_setup, tmp_path):
    """Runs the program to its end."""

    def run_with(*flags, **env):
        return subprocess.run(
            [sluice_setup.binary, *map(str, flags)],
            env=os.environ | {"SLUICE_STORE": str(tmp_path), "SLUICE_LISTEN": "127.0.0.1:0"} | env,
            capture_output=True,
            text=True,
            timeout=60,
        )

    return run_with


def test_help_lists_the_documented_flags(run):
    flags = set(re.findall(r"^  (--[a-z-]+) ", run("--help").stdout, re.MULTILINE))
    section = (ROOT / "docs/api.md").read_text().split("## Flags")[1].split("## Routes")[0]
    assert flags == set(re.findall(r"`(--[a-z-]+) ", section))


def test_versions_agree(run):
    version = run("--version").stdout.removeprefix("sluice ").strip()
    assert f"## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert f"  version: {version}\n" in (ROOT / "api/openapi.yaml").read_text()
    assert f'version = "{version}"' in (ROOT / "api/python/pyproject.toml").read_text()


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        (["--thraeds", "2"], "--threads"),
        (["--threads"], "needs a value"),
        (["--threads", "0"], "from 1"),
        (["--backend", "gpu"], "cuda"),
        (["--listen", "8080"], "127.0.0.1:8080"),
        (["--listen", "localhost:65536"], "host and port"),
        (["--device-memory", "101%"], "100%"),
        (["--host-memory", "12 parsecs"], "64MiB"),
        (["--host-memory", "nan"], "64MiB"),
        (["--token-file", "/dev/null"], "not empty"),
        (["--token-file", "/no/such/file"], "readable"),
        (["--token", TOKEN], "not a flag"),
        (["--tls-key", __file__], "go together"),
        (["folder"], "--help"),
    ],
)
def test_wrong_flags(run, flags, hint):
    ended = run(*flags)
    assert (ended.returncode, ended.stdout) == (2, "")
    assert hint in ended.stderr and TOKEN not in ended.stderr


def test_a_flag_wins_over_its_variable(start_server):
    env = {"SLUICE_DEVICE_MEMORY": "1GiB", "SLUICE_HOST_MEMORY": "0.5GB"}
    memory = start_server("--device-memory", "64M", env=env).get("/memory").json
    assert (memory["limit_bytes"], memory["host"]["limit_bytes"]) == (64 << 20, 500_000_000)


def test_no_listening_beyond_loopback_without_a_token(run):
    for address in ("0.0.0.0:0", "[::]:0"):
        ended = run("--listen", address, SLUICE_TOKEN="")
        assert ended.returncode == 1 and "token is required" in ended.stderr


def test_a_port_that_is_taken(run, server):
    ended = run("--listen", f"127.0.0.1:{server.port}")
    assert ended.returncode == 1 and "in use" in ended.stderr


@pytest.mark.parametrize("through", ["file", "variable"])
def test_token(start_server, tmp_path, through):
    (tmp_path / "token").write_text(f"{TOKEN}\r\n")
    server = (
        start_server("--token-file", tmp_path / "token")
        if through == "file"
        else start_server(env={"SLUICE_TOKEN": TOKEN})
    )
    for path in ("/health", "/openapi.json", "/"):
        server.get(path).ok()
    for path in ("/metrics", "/tables", "/views", "/memory", "/plans", "/unknown"):
        reply = server.get(path)
        reply.problem(401, "unauthorized")
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    for wrong in ("Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN * 2}", f"Basic {TOKEN}", TOKEN):
        server.post("/plan", ONE, {"Authorization": wrong}).problem(401, "unauthorized")
    server.put("/tables/t.csv", "x\n" + "1\n" * 2_000_000).problem(401, "unauthorized")

    server.headers = {"Authorization": f"bearer  {TOKEN}", "Host": "sluice.example"}
    assert server.rows(ONE) == [[1]]
    assert server.get("/tables").json == {"tables": []}
    server.post("/plan", ONE, {"Origin": "https://sluice.example"}).ok()
    server.post("/plan", ONE, {"Origin": "https://other.example"}).problem(403, "forbidden")
    assert TOKEN not in server.log


def test_origin(server):
    server.post("/plan", ONE, {"Origin": server.url}).ok()
    for origin in (
        "null",
        "",
        "http://other.example",
        "http://127.0.0.1:1",
        f"{server.url}.example",
    ):
        server.post("/plan", ONE, {"Origin": origin}).problem(403, "forbidden")


def test_host(server):
    for host in ("localhost", "LocalHost:80", "127.8.9.1:1", "[::1]:8080"):
        server.get("/tables", {"Host": host}).ok()
    for host in ("other.example", "127.0.0.1.example", "localhost.example", "[::2]", "a" * 2000):
        server.get("/tables", {"Host": host}).problem(403, "forbidden")


def test_tls(start_server, run, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    server = start_server("--tls-cert", cert, "--tls-key", key)
    assert server.url.startswith("https://")
    context = ssl.create_default_context(cafile=cert)
    connection = http.client.HTTPSConnection(server.host, server.port, context=context)
    connection.request("GET", "/health")
    assert b'"ok"' in connection.getresponse().read()
    connection.close()
    with pytest.raises((OSError, http.client.HTTPException)):
        server.get("/health")

    ended = run("--tls-cert", key, "--tls-key", cert)
    assert ended.returncode == 1 and "PEM" in ended.stderr
