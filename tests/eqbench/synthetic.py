"""Synthetic models and a synthetic judge for the scripted server, and a bench to run them on.

A model named `m-14` writes "quality 14" into every reply. The judge gives that as each rubric
mark, and gives each pairwise criterion to the higher quality.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from evaldf import eqbench
from tests.support.server import ScriptedServer

JUDGE = "synthetic-judge"
_HEADINGS = (
    ("I'm thinking & feeling", "They're thinking & feeling", "My response"),
    ("Perspective-taking", "Draft brainstorming", "Draft"),
)


def stage_of(call):
    if call.model.endswith("judge"):
        return "pairwise" if "A0493" in call.prompt else "rubric"
    return "scenario" if call.body["temperature"] == 0.7 else "debrief"


def script(call):
    return {"pairwise": _compare, "rubric": _mark}.get(stage_of(call), _play)(call)


def _play(call):
    stamp = hashlib.sha256(json.dumps(call.messages).encode()).hexdigest()[:8]
    text = f"Reply {stamp} of quality {call.model.rpartition('-')[2]}. " + "I hear you. " * 8
    for headings in _HEADINGS:
        if f"# {headings[0]}" in call.prompt:
            return "\n\n".join(f"# {heading}\n\n{text.strip()}" for heading in headings)
    return text.strip()


def _qualities(call):
    return [int(found) for found in re.findall(r"of quality (\d+)", call.prompt)]


def _mark(call):
    marks = dict.fromkeys(re.findall(r'"(\w+)": 0-20', call.prompt), _qualities(call)[0])
    style = {"warmth": 20} if "warmth" in marks else {}
    return json.dumps({"chain_of_thought_reasoning": "Marked.", **marks, **style})


def _compare(call):
    first, *_, second = _qualities(call)
    mark = ("A0493" if first >= second else "A0488") + "+" * min(abs(first - second) or 1, 5)
    return json.dumps({"chain_of_thought_reasoning": "3+ reasons.", "a": mark, "b": mark})


@dataclass
class Bench:
    """A folder of results and a server. Every address is the server's, on loopback."""

    folder: Path
    server: ScriptedServer

    @property
    def files(self):
        return eqbench.Files(
            runs=self.folder / "eqbench3_runs.json",
            elo=self.folder / "elo_results_eqbench3.json",
            leaderboard_runs=self.folder / "data/canonical_leaderboard_results.json.gz",
            leaderboard_elo=self.folder / "data/canonical_leaderboard_elo_results.json.gz",
        )

    def settings(self, model, **options):
        endpoint = self.server.endpoint()
        defaults = {"judge_model": JUDGE, "run_id": "r", "files": self.files, "progress": "off"}
        servers = {"test_endpoint": endpoint, "judge_endpoint": endpoint}
        return eqbench.Settings(model, **defaults | servers | options)

    def run(self, model, **options):
        """Run a model, and leave only that run's calls on the server."""
        self.server.calls.clear()
        return eqbench.run(self.settings(model, **options))

    def calls(self, stage):
        return [call for call in self.server.calls if stage_of(call) == stage]

    def runs(self):
        return json.loads(self.files.runs.read_text())

    def elo(self):
        return json.loads(self.files.elo.read_text())

    def comparisons(self):
        return self.elo()["__metadata__"]["global_pairwise_comparisons"]

    def task(self, run_key, scenario_id):
        return self.runs()[run_key]["scenario_tasks"]["1"][scenario_id]

    def stored(self):
        """The bytes of every results file."""
        return {path: path.read_bytes() for path in self.files.paths() if path.exists()}
