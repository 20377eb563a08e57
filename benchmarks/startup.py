"""`evaldf --help`, beside importing Polars."""

import subprocess
import sys
from pathlib import Path

from benchmarks.timing import best_seconds, print_table


def seconds(*command: str) -> float:
    return best_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 15)


if __name__ == "__main__":
    peer = seconds(sys.executable, "-c", "import polars")
    ours = seconds(str(Path(sys.executable).with_name("evaldf")), "--help")
    header = ["Work", "import polars (s)", "evaldf (s)", "Ratio"]
    print_table(header, [["evaldf --help", peer, ours, peer / ours]])
