import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

import evaldf as ev
from tests.support.frames import assert_same_rows


@pytest.fixture
def s3(tmp_path):
    """Options for a loopback server that answers S3's reads from `tmp_path`."""

    class Objects(BaseHTTPRequestHandler):
        def do_GET(self):
            path = tmp_path / unquote(urlsplit(self.path).path).lstrip("/")
            if not path.is_file():
                return self.send_error(404)
            content = path.read_bytes()
            first, _, last = self.headers.get("Range", "0-").removeprefix("bytes=").partition("-")
            start = int(first) if first else max(len(content) - int(last), 0)
            body = content[start : int(last) + 1 if first and last else None]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header(
                "Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(content)}"
            )
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Last-Modified", formatdate(0, usegmt=True))
            self.send_header("ETag", '"1"')
            self.end_headers()
            return self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Objects) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "aws_endpoint_url": f"http://127.0.0.1:{server.server_port}",
            "aws_allow_http": "true",
            "aws_region": "test",
            "aws_access_key_id": "synthetic",
            "aws_secret_access_key": "synthetic",
        }
        server.shutdown()


def test_a_store_is_scanned_from_an_object_store(root, tmp_path, s3):
    ev.write_store(root / "logs", tmp_path / "bucket/store")

    assert_same_rows(ev.scan("s3://bucket/store/", storage_options=s3), ev.read(root / "logs"))


def test_an_address_without_a_store_is_a_clear_error(s3):
    with pytest.raises(ev.InputError, match=r"s3://bucket/none/evaldf-store\.json: cannot be read"):
        ev.scan("s3://bucket/none", storage_options=s3)
