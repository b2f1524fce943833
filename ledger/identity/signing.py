"""Sign and check with the SSH keys that people have, through `ssh-keygen -Y`, so that agents and hardware keys work."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from ledger.errors import SwarmError

NAMESPACE = "swarm-ledger"
"""A signature made for another purpose, such as a git commit, never passes for one of ours."""
_PATIENCE = 120
"""Seconds to type a passphrase or touch a key. The run's other writers wait meanwhile."""


@contextmanager
def _folder(**files: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="swarm-") as name:
        for file, content in files.items():
            Path(name, file).write_bytes(content)
        yield Path(name)


def _ssh_keygen(*arguments: str | Path, statement: bytes | None = None) -> subprocess.CompletedProcess[bytes]:
    """With no `statement` to feed it, it gets the terminal, at which it may ask for a passphrase or a touch."""
    asks = statement is None and os.isatty(0) and os.isatty(2)
    try:
        return subprocess.run(
            ["ssh-keygen", "-Y", *arguments],
            input=None if asks else statement or b"",
            stdout=subprocess.PIPE,
            stderr=None if asks else subprocess.PIPE,
            timeout=_PATIENCE,
            check=False,
        )
    except FileNotFoundError:
        raise SwarmError(
            "Signatures need ssh-keygen, which is not on the PATH. Install OpenSSH 8.9 or later."
        ) from None
    except subprocess.TimeoutExpired:
        raise SwarmError(f"ssh-keygen got no answer within {_PATIENCE} s. Nothing was recorded.") from None


def sign(statement: bytes, key: Path) -> str:
    """`key` is a private key, or the public half of one that an ssh-agent holds."""
    with _folder(statement=statement) as folder:
        done = _ssh_keygen("sign", "-q", "-n", NAMESPACE, "-f", key, folder / "statement")
        if done.returncode == 0:
            return (folder / "statement.sig").read_text("ascii")
    said = (done.stderr or b"").decode("utf-8", "replace").strip().rpartition("\n")[2].removesuffix(".")
    raise SwarmError(
        f"ssh-keygen could not sign with {key}{f' ({said})' if said else ''}. Nothing was recorded. "
        "--sign takes a private key, or the .pub file of a key that your ssh-agent holds."
    )


def signing_key(statement: bytes, signature: str) -> str | None:
    """The fingerprint of the key that made this signature. None if it is no signature of this statement."""
    with _folder(signature=signature.encode("ascii", "replace")) as folder:
        done = _ssh_keygen("check-novalidate", "-n", NAMESPACE, "-s", folder / "signature", statement=statement)
    found = re.search(rb"SHA256:[A-Za-z0-9+/]{43}", done.stdout)
    return found[0].decode("ascii") if found and done.returncode == 0 else None


def listed_signer(statement: bytes, signature: str, time: str, signers: str) -> str | None:
    """Whose key it is, by the text of an allowed_signers file, as of `time`."""
    when = f"-Overify-time={datetime.fromisoformat(time).astimezone():%Y%m%d%H%M%S}"
    with _folder(signature=signature.encode("ascii", "replace"), signers=signers.encode("utf-8")) as folder:
        files = ("-f", folder / "signers", "-s", folder / "signature", when)
        for name in _ssh_keygen("find-principals", *files, statement=b"").stdout.decode("utf-8", "replace").split("\n"):
            if name and _ssh_keygen("verify", "-n", NAMESPACE, "-I", name, *files, statement=statement).returncode == 0:
                return name
    return None
