"""What the benchmarks share: timing, and a table to print."""

import time
from collections.abc import Callable, Iterable, Sequence


def best_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The shortest wall time of several runs, which is the least disturbed by other work."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def race(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """The shortest time of each. They take turns, so that a slow spell hits them alike."""
    times = [[best_seconds(work, 1) for work in works] for _ in range(rounds)]
    return [min(each) for each in zip(*times, strict=True)]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, with floats to three significant figures."""
    print("| " + " | ".join(header) + " |")
    print("|---" * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
