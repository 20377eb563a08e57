"""Write many synthetic Mindcraft logs, of about 4 KB each."""

import json
import random
from pathlib import Path

_AGENTS = ("Andy", "Jill")
_REPEATS = 2
_WORDS = ("gather", "oak", "logs", "then", "craft", "a", "table", "I", "look", "for", "iron")


def write_logs(root: Path, experiments: int, tasks: range) -> int:
    """Add these tasks to each experiment, and return the number of logs written."""
    rng = random.Random(tasks.start)
    lines = [" ".join(rng.choices(_WORDS, k=40)) for _ in range(20_000)]
    roles = ("system", "assistant", "user")
    started = 1_760_000_000_000 + tasks.start * 10_000_000
    for number in range(experiments):
        experiment = root / f"exp_{number}"
        for task in tasks:
            (folder := experiment / f"task_{task}").mkdir(parents=True)
            for repeat in range(_REPEATS):
                ending = f"Task ended with score : {int(rng.random() < 0.6)}"
                for agent in _AGENTS:
                    turns = [
                        {"role": roles[n % 3], "content": rng.choice(lines)} for n in range(14)
                    ]
                    turns.append({"role": "system", "content": ending})
                    log = {
                        "memory": lines[task % 99],
                        "turns": turns,
                        "taskStart": (started := started + 1),
                    }
                    (folder / f"{agent}_0_{repeat}.json").write_text(json.dumps(log, indent=2))
        if not (settings := experiment / "results.txt").exists():
            settings.write_text(repr({"exp_name": experiment.name, "model": f"model-{number}"}))
    return experiments * len(tasks) * _REPEATS * len(_AGENTS)
