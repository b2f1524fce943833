"""The same panel through lm-deluge: `endpoint_peer.py URL N WAVE`. It stores nothing."""

import json
import sys
from pathlib import Path

from lm_deluge import LLMClient
from lm_deluge.models import register_model

url, n, wave = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
pitch = Path("pitch.md").read_text(encoding="utf-8")

register_model("mock", "mock", api_base=url, api_key_env_var="MOCK_API_KEY")
client = LLMClient("mock", max_concurrent_requests=wave, max_requests_per_minute=10**9, max_tokens_per_minute=10**12)
prompts = [f"You are U{number:06}, a student of 30.\n{pitch}" for number in range(1, n + 1)]
print(sum(json.loads(reply.completion)["buys"] for reply in client.process_prompts_sync(prompts, show_progress=False)))
