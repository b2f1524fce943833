"""llama.cpp's real server on loopback, as `scripts/install_tools.py` installs it."""

import os
import re
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.support.programs import TOOLS

FOLDER = TOOLS / "llama"


@contextmanager
def llama_server(home, model=FOLDER / "model.gguf", context=2048):
    """Its address, once the model is loaded."""
    if not (FOLDER / "installed.json").exists():
        pytest.skip("llama.cpp is not installed: run scripts/install_tools.py")
    options = f"--host 127.0.0.1 --port 0 --offline --threads 1 --parallel 1 --ctx-size {context} --no-warmup".split()
    env, log = (
        {"HOME": str(home), "PATH": os.defpath, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
        home / "llama.log",
    )
    with log.open("wb") as output:
        server = subprocess.Popen(
            [FOLDER / "bin/llama-server", "-m", model, *options], env=env, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 120
        while not (
            ready := re.search(r"listening on (http://127\.0\.0\.1:\d+)", said := log.read_text(errors="replace"))
        ):
            assert server.poll() is None and time.monotonic() < deadline, said
            time.sleep(0.1)
        yield ready[1]
    finally:
        server.kill()
        server.wait()
