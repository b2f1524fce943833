"""Sign and check with the SSH keys that people have, through `ssh-keygen -Y`, so that agents and hardware keys work."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ledger.core.signatures import NAMESPACE, ListedKey
from ledger.errors import SwarmError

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
            env=os.environ | {"TZ": "UTC0"},  # It reads every time as a local one.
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


def certified_names(statement: bytes, signature: str, time: str, authority: ListedKey) -> list[str]:
    """Those for which this authority certified the signature's key, as of an event's `time`."""
    when = "-Overify-time=" + re.sub(r"\D", "", time)[:14]
    line = f'"{",".join(authority.names)}" cert-authority {authority.key}\n'
    with _folder(signature=signature.encode("ascii", "replace"), signers=line.encode("utf-8")) as folder:
        files = ("-f", folder / "signers", "-s", folder / "signature", when)
        found = _ssh_keygen("find-principals", *files, statement=b"").stdout.decode("utf-8", "replace")
        return [
            name
            for name in found.splitlines()
            if _ssh_keygen("verify", "-n", NAMESPACE, "-I", name, *files, statement=statement).returncode == 0
        ]
