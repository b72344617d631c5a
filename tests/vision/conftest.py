import gzip
import hashlib
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from tinygrad_lite.vision.datasets import MNIST, FashionMNIST


@pytest.fixture
def arrays():
    """Random contents for the four files, by name."""
    random, contents = np.random.default_rng(0), {}
    for split, count in (("train", 23), ("t10k", 7)):
        contents[f"{split}-images-idx3-ubyte"] = random.integers(256, size=(count, 28, 28))
        contents[f"{split}-labels-idx1-ubyte"] = random.integers(10, size=count)
    return {name: array.astype("uint8") for name, array in contents.items()}


@pytest.fixture
def files(arrays):
    """The bytes of the four files, by name."""
    return {
        name: struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()
        for name, array in arrays.items()
    }


@pytest.fixture
def raw(tmp_path, files):
    """The folder MNIST/raw in `tmp_path`, holding the unpacked files."""
    folder = tmp_path / "MNIST" / "raw"
    folder.mkdir(parents=True)
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    return folder


@pytest.fixture(autouse=True)
def _no_public_mirrors(monkeypatch):
    for dataset in (MNIST, FashionMNIST):
        monkeypatch.setattr(dataset, "mirrors", [])


@pytest.fixture
def server(monkeypatch, files):
    """Serves the gzipped files on loopback. The first part of a path says how well."""
    archives = {f"{name}.gz": gzip.compress(contents) for name, contents in files.items()}
    requested = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested.append(self.path)
            _, manner, name = self.path.split("/")
            body = archives[name]
            self.send_response(404 if manner == "absent" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write({"cut": body[:-9], "altered": body[::-1]}.get(manner, body))

        def log_message(self, *arguments):
            pass

    def use(*manners):
        mirrors = [f"http://127.0.0.1:{http.server_port}/{manner}/" for manner in manners]
        for dataset in (MNIST, FashionMNIST):
            monkeypatch.setattr(dataset, "mirrors", mirrors)
            monkeypatch.setattr(dataset, "resources", resources)

    resources = [(name, hashlib.sha256(body).hexdigest()) for name, body in archives.items()]
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        thread = threading.Thread(target=http.serve_forever, args=[0.01])
        thread.start()
        yield SimpleNamespace(use=use, requested=requested, archives=archives)
        http.shutdown()
        thread.join()
