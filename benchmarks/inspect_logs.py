"""Read Inspect logs, beside Inspect's own data frames.

Usage: python -m benchmarks.inspect_logs [LOG ...]
"""

import sys
from pathlib import Path

from inspect_ai.analysis import messages_df, samples_df

import evaldf as ev
from benchmarks.timing import print_table, race

REAL_LOGS = Path(__file__).resolve().parents[2] / "shared" / "data" / "inspect"


def check_answers(logs: list[str]) -> None:
    """Both sides must find the same attempts, verdicts and messages."""
    evals, samples = ev.read(logs), samples_df(logs, quiet=True)
    [scores] = [column for column in samples if column.startswith("score_")]
    theirs = zip(samples["id"], samples["epoch"], samples[scores] == "C", strict=True)
    if sorted(evals.outcomes.select("task_id", "trial", "success").rows()) != sorted(theirs):
        sys.exit("The outcomes differ from Inspect's.")
    messages = messages_df(logs, quiet=True)
    # Inspect leaves out reasoning, and has tool calls in a column of their own.
    plain = evals.messages["content"].str.replace_all(r"(?s)<think>.*?</think>\n?", "")
    theirs = zip(messages["role"], messages["content"], strict=True)
    if sorted(zip(evals.messages["role"], plain, strict=True)) != sorted(theirs):
        sys.exit("The messages differ from Inspect's.")


def main() -> None:
    logs = sys.argv[1:] or [str(path) for path in sorted(REAL_LOGS.glob("set*/*.eval"))]
    if not logs:
        sys.exit(f"There are no logs in {REAL_LOGS}; name some.")
    check_answers(logs)
    rows = []
    for frame, peer in (("outcomes", samples_df), ("messages", messages_df)):
        ours, theirs = race(
            lambda frame=frame: ev.read(logs)[frame],
            lambda peer=peer: peer(logs, quiet=True),
            rounds=15,
        )
        work = f"`{frame}` from {len(logs)} Inspect logs"
        rows.append((work, f"`{peer.__name__}`", theirs, ours, theirs / ours))
    print_table(("Work", "Peer", "Peer (s)", "evaldf (s)", "Times faster"), rows)


if __name__ == "__main__":
    main()
