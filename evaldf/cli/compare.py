"""`evaldf compare`: a paired test of two models or runs, and a regression gate."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evaldf.cli import reading
from evaldf.errors import InputError
from evaldf.wording import count

if TYPE_CHECKING:
    from evaldf.analysis.regression import PairedTest

On = Annotated[
    str, typer.Option(metavar="COLUMN", help="The column that holds those names, such as run.")
]
Value = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="What to compare: success, else score, by default."),
]
Direction = Annotated[
    bool | None,
    typer.Option("--lower-is-better/--higher-is-better", help="Overrides what the files say."),
]


@reading.with_inputs
def command(
    inputs: reading.Inputs,
    a: Annotated[str, typer.Option("--a", metavar="NAME", help="The candidate.")],
    b: Annotated[str, typer.Option("--b", metavar="NAME", help="The baseline.")],
    on: On = "model",
    value: Value = None,
    ungraded: Annotated[
        str, typer.Option(metavar="drop|fail", help="Leave ungraded attempts out, or count as 0.")
    ] = "drop",
    weighting: Annotated[
        str,
        typer.Option(metavar="task|attempt|benchmark", help="What counts equally in the means."),
    ] = "task",
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Test each value apart. Repeatable.")
    ] = None,
    pool: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Pool benchmark, or run. Repeatable.")
    ] = None,
    cluster: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column whose rows are not independent.")
    ] = "task_id",
    level: Annotated[float, typer.Option(help="The confidence level.")] = 0.95,
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="Exit 1 if a is significantly worse than b.")
    ] = False,
    lower_is_better: Direction = None,
    as_json: reading.AsJson = False,
) -> None:
    """Test whether two models, or two runs, differ on the tasks that they share."""
    from evaldf.analysis.direction import warn_of_unknown_direction
    from evaldf.analysis.regression import PairedTest, find_regressions
    from evaldf.frames.rows import rows_as

    options: dict[str, Any] = {"ungraded": ungraded, "by": by, "pool": pool, "cluster": cluster}
    options["weighting"] = weighting
    result = find_regressions(
        evals := inputs.read(),
        a,
        b,
        on=on,
        value=value,
        lower_is_better=lower_is_better,
        level=level,
        **options,
    )
    if lower_is_better is None and value in (None, "success", "score"):
        warn_of_unknown_direction(evals)
    rows, tests = result.to_dicts(), rows_as(PairedTest, result)
    groups = result.columns[: result.columns.index("a")]
    groups += ["model_variant"] * ("model_variant" in result.drop(groups))
    if as_json:
        print(json.dumps(rows, indent=2, default=str))
    else:
        titles = (", ".join(f"{name} {row[name]}" for name in groups) for row in rows)
        print("\n\n".join(_describe(*each, level) for each in zip(titles, tests, strict=True)))
    if fail_if_worse:
        _gate(tests)


def _describe(title: str, test: "PairedTest", level: float) -> str:
    a, b = test.a, test.b
    counts = f"{test.n_tasks:,} shared tasks, {test.n_unpaired:,} unpaired"
    if test.n_benchmarks is not None:
        counts += f", in {count(test.n_benchmarks, 'benchmark')}"
    value = test.value + " (lower is better)" * test.lower_is_better
    lines = [f"{title or 'all benchmarks'}: {value} on {counts}"]
    if test.n_tasks:
        width = max(len(a), len(b), len("difference"))
        gap = f"{'difference':{width}}  {test.difference:+.4g}"
        if test.ci_low is not None:
            gap += f"  ({level * 100:g}% interval {test.ci_low:+.3g} to {test.ci_high:+.3g})"
        lines += [f"{a:{width}}  {test.mean_a: .4g}", f"{b:{width}}  {test.mean_b: .4g}", gap]
    if test.verdict == "untested":
        lines.append("Too few shared tasks for a test.")
    else:
        p = f"p = {test.p_value:.2g}"
        if test.p_adjusted != test.p_value:
            p += f", or {test.p_adjusted:.2g} corrected for the number of tests"
        unclear = test.verdict == "unclear"
        finding = "No significant difference" if unclear else f"{a} is {test.verdict} than {b}"
        lines.append(f"{finding} ({p}).")
    # Names come from the files, and must not be able to steer the terminal.
    return "\n  ".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def _gate(tests: list["PairedTest"]) -> None:
    verdicts = [test.verdict for test in tests]
    if unpaired := sum(test.n_unpaired for test in tests):
        print(
            f"warning: {unpaired:,} tasks were graded for one side alone, which --fail-if-worse "
            "overlooks. `evaldf gate` stops a partial run.",
            file=sys.stderr,
        )
    if set(verdicts) == {"untested"}:
        raise InputError("--fail-if-worse cannot decide: a test needs two shared tasks or more.")
    if worse := verdicts.count("worse"):
        print(f"failed: significantly worse in {worse} of {len(tests)} tests", file=sys.stderr)
        raise typer.Exit(1)
