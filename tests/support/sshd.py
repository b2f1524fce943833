"""A real OpenSSH server on loopback, with scratch keys, that reads none of the user's own SSH files."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def serve(folder):
    """Yield the words of an `ssh` command that logs in to a fresh server; add the remote command after them."""
    sshd = shutil.which("sshd") or shutil.which("sshd", path="/usr/sbin")
    if sys.platform == "win32" or not (sshd and shutil.which("ssh") and shutil.which("ssh-keygen")):
        pytest.skip("needs OpenSSH's server and client, on POSIX")
    if sys.platform == "linux" and os.geteuid() == 0:
        # Debian's sshd, run as root, needs this empty folder, which only its service makes.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = _free_port()
    host_key = (folder / "host_key.pub").read_text(encoding="utf-8")
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}", encoding="utf-8")
    server_options = _options(
        ListenAddress=f"127.0.0.1:{port}",
        HostKey=folder / "host_key",
        AuthorizedKeysFile=folder / "user_key.pub",
        AuthenticationMethods="publickey",
        PidFile="none",
        PermitUserRC="no",
        StrictModes="no",  # The scratch folder lies under a temporary one that everyone may write.
        SetEnv=f"HOME={folder}",
        AcceptEnv="SWARM_*",
        MaxStartups=100,
    )
    client_options = _options(
        IdentityFile=folder / "user_key",
        IdentitiesOnly="yes",
        IdentityAgent="none",
        UserKnownHostsFile=folder / "known_hosts",
        BatchMode="yes",
        SendEnv="SWARM_*",
    )
    log = folder / "sshd.log"
    server = subprocess.Popen([sshd, "-D", "-f", os.devnull, "-E", log, *server_options], stdin=subprocess.DEVNULL)
    try:
        _await_port(port, server, log)
        yield ["ssh", "-F", os.devnull, *client_options, "-p", str(port), f"{getpass.getuser()}@127.0.0.1"]
    finally:
        server.terminate()
        server.wait()


def _options(**options):
    return [f"-o{name}={value}" for name, value in options.items()]


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _await_port(port, server, log):
    for _ in range(400):
        try:
            socket.create_connection(("127.0.0.1", port)).close()
            return
        except ConnectionRefusedError:
            try:
                server.wait(0.05)
                break
            except subprocess.TimeoutExpired:
                continue
    pytest.fail(f"sshd did not start: {log.read_text(encoding='utf-8') if log.exists() else 'no log'}")
