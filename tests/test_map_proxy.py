"""The service behind nginx with TLS on loopback, set up as docs/service.md says."""

import os
import re
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from browsers import browsing
from playwright.sync_api import expect
from saved import saved, serving

TOKEN = "a-token-only-for-tests"
MANUAL = Path(__file__).parents[1] / "docs" / "service.md"
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost "
    "-addext subjectAltName=IP:127.0.0.1 -out nextplace.crt -keyout nextplace.key"
)
NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
pytestmark = pytest.mark.skipif(
    not (NGINX and shutil.which("openssl")) and not os.environ.get("NEXTPLACE_NEEDS_BROWSER"),
    reason="needs nginx and openssl on the PATH",
)


@contextmanager
def proxying(service, folder):
    """The proxy's address, and a client that checks its certificate."""
    subprocess.run(CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    for documented, own in [
        ("listen 443", f"listen 127.0.0.1:{port}"),
        ("http://127.0.0.1:8000", service),
        ("/etc/ssl", str(folder)),
    ]:
        assert documented in server
        server = server.replace(documented, own)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} "
        f"http {{ access_log off; {temporary} {server} }}"
    )
    address, trusted = (
        f"https://127.0.0.1:{port}",
        ssl.create_default_context(cafile=folder / "nextplace.crt"),
    )
    with (
        subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx,
        httpx.Client(base_url=address, verify=trusted, trust_env=False, timeout=60) as client,
    ):
        try:
            while not (folder / "nginx.pid").exists():  # written once it listens
                assert nginx.poll() is None
                time.sleep(0.01)
            yield address, client
        finally:
            nginx.kill()


def test_clients_and_the_map_work_through_a_tls_proxy(browser, tmp_path):
    with (
        serving(saved(tmp_path, model="fading"), "--token", TOKEN) as (service, process),
        proxying(service, tmp_path) as (address, client),
        browsing(browser, address, ignore_https_errors=True) as (page, outside),
    ):
        assert client.get("/users").status_code == 401
        client.headers["authorization"] = f"Bearer {TOKEN}"
        row = {"user": "team/é", "place": "p1", "time": "2024-03-20T12:00:00Z", "name": "x" * 999}
        assert client.post("/checkins", json=[row] * 2000).json()["added"] == 1  # past nginx's own limit
        assert client.delete("/users/team%2F%C3%A9").json()["checkins"] == 1
        assert (
            client.post("/predict", json={}, headers={"origin": "https://other.example"}).status_code == 403
        )

        page.goto(f"{address}/docs")
        expect(page.get_by_text("/predict", exact=True)).to_be_visible()
        page.goto(f"{address}/#token={TOKEN}")
        expect(page.locator(".bubble")).to_have_count(10)
        assert page.url == f"{address}/"

        process.kill()
        process.wait()
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("#error")).to_contain_text("A proxy answered 502 Bad Gateway")
        assert outside == []


def test_with_no_token_a_proxy_gets_nothing(tmp_path):
    with serving(saved(tmp_path)) as (service, _), proxying(service, tmp_path) as (_, client):
        reply = client.get("/users")
    assert reply.status_code in (401, 403) and "token" in reply.json()["detail"].lower()
