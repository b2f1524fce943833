"""`python release_worker.py FOLDER`: run commands of the release that is installed there, one JSON line each way."""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module

sys.path.insert(0, sys.argv[1])
cli = import_module("ledger.cli.main")
assert cli.__file__.startswith(sys.argv[1]), cli.__file__

commands = os.fdopen(os.dup(0))
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # No verb, and nothing that one starts, reads the next command.
for line in commands:
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        code = cli.main(json.loads(line))
    print(json.dumps([code, *(stream.buffer.getvalue().decode("utf-8") for stream in (out, err))]), flush=True)
