"""Real SSH keys, and an ssh-agent of the test's own."""

import os
import subprocess
import tempfile
from contextlib import contextmanager

from tests.support.scripted import until


class Key:
    def __init__(self, folder, name, type="ed25519", passphrase=""):
        self.name, self.private, self.public = name, folder / name, folder / f"{name}.pub"
        subprocess.run(["ssh-keygen", "-q", "-t", type, "-N", passphrase, "-C", "", "-f", self.private], check=True)
        self.fingerprint = subprocess.check_output(["ssh-keygen", "-l", "-f", self.public], text=True).split()[1]

    def line(self, options=""):
        """Of an allowed_signers file."""
        return " ".join(filter(None, (f"{self.name}@example.com", options, self.public.read_text())))


@contextmanager
def ssh_agent(*keys):
    """Gives its socket, whose path has to be short."""
    with tempfile.TemporaryDirectory() as folder:
        socket = os.path.join(folder, "agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
            try:
                until(lambda: os.path.exists(socket))
                for key in keys:
                    env = {"PATH": os.environ["PATH"], "SSH_AUTH_SOCK": socket}
                    subprocess.run(["ssh-add", "-q", key.private], env=env, check=True)
                yield socket
            finally:
                agent.terminate()
