#!/usr/bin/env python3
"""Install the programs that the tests drive or check against, at pinned versions, into `.tools/`.

Does nothing when they are there. What this machine has no means to install is named and left out, and its tests skip.
"""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[1] / ".tools"
OLDEST_NODE = (22, 19)
NODE = "nodejs>=22.19,<23"
NPM = {
    "@anthropic-ai/claude-code": "2.1.358",
    "@earendil-works/pi-coding-agent": "1.10.0",
    "@openai/codex": "0.177.3",
}
LLM = "0.36"
PPI = "ppi-python==0.2.3"
ACTIONLINT = "actionlint=1.7.12"
LLAMA = "llama.cpp=*=cpu*"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> int:
    TOOLS.mkdir(exist_ok=True)
    try:
        if node := find_node() or install_node():
            install_npm_packages(node)
        install_llm()
        install_ppi()
        install_actionlint()
        install_llama()
    except subprocess.CalledProcessError as error:
        print(f"{error}\n{error.stdout}", file=sys.stderr)
        return 1
    return 0


def find_node() -> Path | None:
    ours = os.pathsep.join([str(TOOLS / "node" / "bin"), str(TOOLS / "node")])
    for node in filter(None, [shutil.which("node", path=ours), shutil.which("node")]):
        major, minor, *_ = run(node, "--version").lstrip("v").split(".")
        if (int(major), int(minor)) >= OLDEST_NODE:
            return Path(node)
    return None


def install_node() -> Path | None:
    if not (micromamba := shutil.which("micromamba")):
        print("Leaving out claude, pi and codex: no Node 22.19 or later is on PATH, nor micromamba to install one.")
        return None
    print(f"Installing {NODE}", flush=True)
    run(micromamba, "create", "--yes", "--prefix", TOOLS / "node", "--channel", "conda-forge", NODE)
    return find_node()


def install_npm_packages(node: Path) -> None:
    folder = TOOLS / "npm"
    if is_done(folder, NPM):
        return
    path = os.pathsep.join([str(node.parent), os.environ.get("PATH", "")])
    if not (npm := shutil.which("npm", path=path)):
        print(f"Leaving out claude, pi and codex: {node} has no npm.")
        return
    packages = [f"{name}@{version}" for name, version in NPM.items()]
    print("Installing", *packages, flush=True)
    run(npm, "install", "--prefix", folder, "--save-exact", "--no-package-lock", "--no-audit", *packages, PATH=path)
    mark_done(folder, NPM)


def install_llm() -> None:
    folder = TOOLS / "llm"
    pins = {"llm": LLM, "folder": str(folder)}  # A virtual environment does not survive a move.
    if is_done(folder, pins):
        return
    print(f"Installing llm {LLM}", flush=True)
    venv.create(folder, clear=True, symlinks=os.name != "nt", with_pip=True)
    run(folder / ("Scripts" if os.name == "nt" else "bin") / "python", "-m", "pip", "install", f"llm=={LLM}")
    mark_done(folder, pins)


def install_ppi() -> None:
    """Without what it depends on: a compiler and scikit-learn, which its estimates of a mean never call."""
    folder, pins = TOOLS / "ppi", {"package": PPI}
    if is_done(folder, pins):
        return
    print(f"Installing {PPI}", flush=True)
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--upgrade", "--target", folder, PPI)
    mark_done(folder, pins)


def install_actionlint() -> None:
    folder, pins = TOOLS / "actionlint", {"package": ACTIONLINT}
    if is_done(folder, pins):
        return
    if not (micromamba := shutil.which("micromamba")):
        print("Leaving out actionlint: there is no micromamba to install it.")
        return
    print(f"Installing {ACTIONLINT}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    run(micromamba, "create", "--yes", "--prefix", folder, "--channel", "conda-forge", ACTIONLINT)
    mark_done(folder, pins)


def install_llama() -> None:
    """llama.cpp's server, and the smallest chat model for it. The dev extras hold what converts the model."""
    folder, pins = TOOLS / "llama", {"server": LLAMA, "model": MODEL}
    if is_done(folder, pins):
        return
    if not (micromamba := shutil.which("micromamba")):
        print("Leaving out llama.cpp: there is no micromamba to install it.")
        return
    print(f"Installing llama.cpp and {MODEL}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    run(micromamba, "create", "--yes", "--prefix", folder, "--channel", "conda-forge", LLAMA)
    run(sys.executable, Path(__file__).with_name("small_model.py"), MODEL, folder / "model.gguf")
    mark_done(folder, pins)


def is_done(folder: Path, pins: dict[str, str]) -> bool:
    stamp = folder / "installed.json"
    return stamp.exists() and stamp.read_text(encoding="utf-8") == json.dumps(pins)


def mark_done(folder: Path, pins: dict[str, str]) -> None:
    """Written last, so that an interrupted install is made again."""
    (folder / "installed.json").write_text(json.dumps(pins), encoding="utf-8")


def run(*argv: str | Path, **env: str) -> str:
    return subprocess.run(
        argv,
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=True,
    ).stdout


if __name__ == "__main__":
    sys.exit(main())
