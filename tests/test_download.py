"""Downloads, from a server that the tests start on loopback."""

import gzip
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest
from typer.testing import CliRunner

import nextplace
from nextplace import NextplaceError
from nextplace.cli import app
from nextplace.readers.download import DATA_SETS, download

CHECKINS = gzip.compress(b"1\t2010-06-02T18:20:11Z\t30.27\t-97.74\t9\n")


@pytest.fixture
def publisher(monkeypatch, tmp_path):
    """What the server holds: file name -> (body, promised length). Every data set points at it."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body, length = files.get(self.path.rpartition("/")[2], (None, None))
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(length or len(body or b"")))
            if self.path.endswith("edges.txt.gz"):
                self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(body or b"")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        for name, data in DATA_SETS.items():
            base = f"http://127.0.0.1:{server.server_port}"
            urls = {file: base + urlsplit(url).path for file, url in data.files.items()}
            monkeypatch.setitem(DATA_SETS, name, replace(data, files=urls))
        monkeypatch.setenv("NEXTPLACE_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield files
        server.shutdown()


def test_a_download_is_ready_to_read_and_is_cached(publisher):
    publisher["loc-gowalla_totalCheckins.txt.gz"] = (CHECKINS, None)
    publisher["loc-gowalla_edges.txt.gz"] = (gzip.compress(b"1\t2\n"), None)
    result = CliRunner().invoke(app, ["download", "gowalla"])
    checkins = nextplace.read(result.stdout.strip())
    assert (len(checkins), len(checkins.friends)) == (1, 1)
    assert "Leskovec" in result.stderr
    publisher.clear()
    assert str(download("gowalla")) == result.stdout.strip()


def test_one_city_is_taken_from_the_archive(publisher):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for city in ("NYC", "TKY"):
            archive.writestr(f"dataset_tsmc2014/dataset_TSMC2014_{city}.txt", city)
    publisher["dataset_tsmc2014.zip"] = (packed.getvalue(), None)
    assert download("foursquare-tky").read_text() == "TKY"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((None, None), "404"),
        ((CHECKINS[:20], len(CHECKINS)), "closed before all"),
        ((CHECKINS[:-8], None), "damaged"),
        ((b"<html>Sign in</html>", None), "something other"),
        ((CHECKINS, 1 << 40), "the limit"),
    ],
)
def test_a_failure_leaves_no_file(publisher, tmp_path, reply, message):
    publisher["loc-brightkite_totalCheckins.txt.gz"] = reply
    with pytest.raises(NextplaceError, match=message):
        download("brightkite")
    assert not list((tmp_path / "brightkite").iterdir())


def test_an_unknown_name_lists_the_choices(publisher):
    with pytest.raises(NextplaceError, match="gowalla, brightkite"):
        download("../x")
