"""The least that asks a panel: `bare_loop.py URL N WAVE`. It checks nothing and stores nothing."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3

url, n, wave = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
pitch, http = Path("pitch.md").read_text(encoding="utf-8"), urllib3.PoolManager(maxsize=wave)


def buys(number: int) -> bool:
    messages = [{"role": "user", "content": f"You are U{number:06}, a student of 30.\n{pitch}"}]
    response = http.request("POST", f"{url}/chat/completions", json={"model": "mock", "messages": messages})
    return json.loads(response.json()["choices"][0]["message"]["content"])["buys"]


with ThreadPoolExecutor(wave) as threads:
    print(sum(threads.map(buys, range(1, n + 1))))
