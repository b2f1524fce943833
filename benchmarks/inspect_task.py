"""The same panel as a task for Inspect, which is installed apart from this project."""

from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes


@task
def panel(n: int) -> Task:
    pitch = Path("pitch.md").read_text(encoding="utf-8")
    prompts = (f"You are U{number:06}, a student of 30.\n{pitch}" for number in range(1, n + 1))
    return Task([Sample(prompt, target='"buys": true') for prompt in prompts], scorer=includes())
