"""Attempts and pairwise verdicts as a person reads them: a frame with a row for each passage.

| `kind` | `heading` | `text` | `detail` |
|---|---|---|---|
| `task` | Prompt, or Expected | its text | |
| `fact` | Error, or Answer | its text | |
| `mark` | the criterion | its label or value | who gave it |
| `reason` | who gave it, and on what | the reason, once for all the marks that share it | |
| `message` | the agent and role | what was said, less what its calls show | |
| `call`, `failed call` | the tool | its arguments | its result, if it got one |
| `note` | Used, Source and the like | a line of small print | |
| `side` | one of a verdict's models, whose `message` passages follow | a caution, if any | |

`row` is the place of the attempt or verdict in the frame that was given. Passages come in the order
of `row`, and then of this table, but for messages and calls, which come as they happened.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from evaldf.frames import KEY, Evals
from evaldf.frames.verbs.keys import looked_up, matching, no_text, not_matching

_TASK = ("benchmark", "run", "task_id")
_STEP = ("row", "agent", "turn")


class PassageRow(NamedTuple):
    """A row of these frames."""

    kind: str
    heading: str
    text: str
    detail: str | None


def attempt_passages(attempts: pl.DataFrame, evals: Evals[Any]) -> pl.DataFrame:
    """The whole of each attempt. `attempts` needs only the key, with the model's plain name."""
    keys = attempts.select(KEY).with_row_index("row")
    own, marks, said, calls = (
        _rows_for(keys, evals[name], KEY)
        for name in ("outcomes", "scores", "messages", "tool_calls")
    )
    own, posed = own.unique("row", keep="first"), _posed(keys, evals)
    replies = said.filter(role="assistant").select("row", answer="content")
    used = [
        pl.format("{} tokens in", _in_thousands("input_tokens")),
        pl.format("{} tokens out", _in_thousands("output_tokens")),
        pl.format("${}", _decimals("cost")),
        pl.format("{} seconds", figure("seconds", 3)),
    ]
    return _in_order(
        _passages(_unsaid(posed, said), "task", "Prompt", "prompt"),
        _passages(posed, "task", "Expected", "target"),
        _passages(own, "fact", "Error", "error"),
        _passages(not_matching(own, replies, ["row", "answer"]), "fact", "Answer", "answer"),
        *_marks_and_reasons(marks),
        _conversation(said, calls),
        _passages(own, "note", "Used", _joined(*used)),
        _passages(own, "note", "Source", _joined("source_status", "path")),
    )


def verdict_passages(verdicts: pl.DataFrame, evals: Evals[Any]) -> pl.DataFrame:
    """The task, the judge's reason and the answers for each row of `verdicts`, of `comparisons`.

    Answers that are attempts are left to `attempt_passages`.
    """
    keys = verdicts.select(_TASK).with_row_index("row")
    own, posed = verdicts.lazy().with_columns(keys["row"]), _posed(keys, evals)
    seats = pl.when("seated").then(pl.format("{} first, then {}", "model_a", "model_b"))
    lengths = [pl.format("{} {}", f"model_{seat}", figure(f"length_{seat}", 9)) for seat in "ab"]
    return _in_order(
        _passages(posed, "task", "Prompt", "prompt"),
        _passages(posed, "task", "Expected", "target"),
        _passages(own, "fact", "Error", "error"),
        _passages(own, "fact", "Shown to the judge", seats),
        _passages(own, "reason", _joined("judge", "rater").fill_null("The judge"), "rationale"),
        _passages(own, "note", "Margin", pl.format("{} for {}", figure("margin"), "model_a")),
        _passages(own, "note", "Lengths", _joined(*lengths)),
        _passages(own, "note", "Source", "path"),
        *(_judged_answer(own, seat, posed, evals) for seat in "ab"),
    )


def worth_opening(passages: pl.DataFrame) -> pl.Series:
    """The values of `row` that have more to show than their result and where it came from."""
    kind, heading = pl.col("kind"), pl.col("heading")
    is_result = (kind == "mark") & heading.is_in(["success", "score"])
    is_aside = (kind == "note") | ((kind == "fact") & (heading == "Shown to the judge"))
    shown = passages.select("row", is_result=is_result, is_aside=is_aside).remove("is_aside")
    return shown.remove("is_result", pl.col("row").is_unique())["row"].unique()


def attempt_ending() -> pl.Expr:
    """How a row of `outcomes` ended: `passed`, `failed, score 0.5`, `score 7` or `truncated`."""
    score, success = pl.format("score {}", figure("score")), pl.col("success")
    is_partial = pl.col("score") != success.cast(pl.Float64)
    verdict = pl.when(success).then(pl.lit("passed")).when(~success).then(pl.lit("failed"))
    return (
        pl.when(pl.col("status") != "graded")
        .then(pl.col("status").str.replace("_", " "))
        .when(is_partial)
        .then(pl.format("{}, {}", verdict, score))
        .otherwise(pl.coalesce(verdict, score, pl.lit("no verdict")))
    )


def verdict_ending() -> pl.Expr:
    """How a row of `comparisons` ended: `ant won`, `ant won, 0.8 to 0.2`, `tie` or `no verdict`."""
    score = pl.col("score_a")
    won = pl.format("{} won", pl.when(score > 0.5).then("model_a").otherwise("model_b"))
    share = pl.max_horizontal(score, 1 - score)
    return (
        pl.when(score == 0.5)
        .then(pl.lit("tie"))
        .when(share == 1)
        .then(won)
        .otherwise(pl.format("{}, {} to {}", won, figure(share), figure(1 - share, 3)))
        .fill_null("no verdict")
    )


def figure(value: str | pl.Expr, digits: int = 6) -> pl.Expr:
    """A number as text, with no needless digits."""
    number = pl.col(value) if isinstance(value, str) else value
    return number.cast(pl.Float64).round_sig_figs(digits).cast(pl.String).str.strip_suffix(".0")


def _in_thousands(column: str) -> pl.Expr:
    backwards = pl.col(column).cast(pl.String).str.reverse()
    return backwards.str.replace_all(r"(\d{3})\B", "$1,").str.reverse()


def _decimals(column: str) -> pl.Expr:
    """Three digits of a number, with no exponent however small it is."""
    exact = pl.col(column).round_sig_figs(3).cast(pl.Decimal(scale=12), strict=False)
    return exact.cast(pl.String).str.replace(r"(\.\d\d+?)0*$", "$1")


def _rows_for(
    keys: pl.DataFrame, frame: pl.DataFrame | pl.LazyFrame, on: Sequence[str]
) -> pl.LazyFrame:
    """The rows of `frame` that belong to `keys`, in their own order, each with its `row`."""
    # A plain filter reaches the Parquet reader, which a join does not.
    narrowed = frame.lazy().filter(
        pl.col(name).is_in(keys[name].unique().to_list(), nulls_equal=True)
        for name in ("benchmark", "run", "task_id")
    )
    wanted = keys.lazy().select("row", *on)
    rows = narrowed.drop("row", strict=False).join(
        wanted, on=on, nulls_equal=True, maintain_order="left"
    )
    return rows.collect().lazy()


def _posed(keys: pl.DataFrame, evals: Evals[Any]) -> pl.LazyFrame:
    posed = _rows_for(keys, evals.tasks, _TASK)
    prompt = pl.when(pl.col("prompt").ne_missing(pl.col("task_id"))).then("prompt")
    return posed.select("row", prompt, "target").unique("row", keep="first")


def _unsaid(posed: pl.LazyFrame, messages: pl.LazyFrame) -> pl.LazyFrame:
    """The rows whose prompt is not among their messages."""
    content, prompt = pl.col("content"), pl.col("prompt")
    is_asked = pl.col("role").ne_missing("assistant")
    # Most prompts are one whole message, and to compare is far quicker than to search.
    alike = messages.filter(is_asked).join(posed, on="row").filter(content == prompt)
    rest = not_matching(posed, alike, ["row"]).collect().lazy()
    # Readers make a prompt of several messages by joining them so.
    given = content.filter(is_asked | (pl.col("turn") < pl.max("turn"))).str.join("\n\n")
    asked = matching(messages, rest, ["row"]).group_by("row").agg(given)
    return looked_up(rest, asked, ["row"]).remove(content.str.contains(prompt, literal=True))


def _judged_answer(
    verdicts: pl.LazyFrame, seat: str, posed: pl.LazyFrame, evals: Evals[Any]
) -> pl.LazyFrame:
    """Of a model's several answers to one task, those that are as long as the verdict says."""
    side = verdicts.with_columns(model=f"model_{seat}", length=f"length_{seat}")
    keys = side.select("row", "length", *KEY)
    keys = not_matching(keys, _rows_for(keys.collect(), evals.outcomes, KEY), ["row"])
    said = _rows_for(keys.collect(), evals.messages, KEY)
    said = looked_up(looked_up(said, keys.select("row", "length"), ["row"]), posed, ["row"])
    # Models that were given one name bring their answers under one key.
    said = said.with_columns(nth=(pl.col("turn") == 1).cum_sum().over("row", "agent"))
    answer, content = ["row", "agent", "nth"], pl.col("content")
    is_reply = pl.col("role") == "assistant"
    # A table's lengths are those of its trimmed cells.
    fits = pl.any_horizontal(
        (text.str.len_chars() * is_reply).sum().over(answer).eq_missing(pl.col("length"))
        for text in (content, content.str.strip_chars())
    )
    said = said.with_columns(fits=fits).filter(pl.col("fits") | ~pl.col("fits").any().over("row"))
    is_unsure = (pl.col("turn") == 1).sum().over("row") > 1
    caution = pl.when(is_unsure).then(pl.lit("The verdict is about one of this model's answers."))
    is_prompt = (pl.col("role") == "user") & content.eq_missing(pl.col("prompt"))
    parts = [
        said.filter(turn=1).select(*answer, **_columns("side", pl.col("model"), caution)),
        said.remove(is_prompt & (pl.col("turn") == 1)).select(
            *answer, **_columns("message", pl.col("role"), "content")
        ),
    ]
    return pl.concat(parts).sort(answer, maintain_order=True).drop("agent", "nth")


def _marks_and_reasons(scores: pl.LazyFrame) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    judge = pl.when("is_review").then(pl.lit("review")).otherwise("judge")
    scores = scores.with_columns(who=_joined(judge, "rater").fill_null("The judge"))
    value, label = figure("value"), pl.col("label")
    both = pl.when(label != value).then(pl.format("{} ({})", label, value))
    mark = pl.coalesce(both, label, value, pl.lit("no mark"))
    reasons = (
        scores.filter(pl.col("rationale").str.strip_chars() != "")
        .group_by("row", "who", "rationale", maintain_order=True)
        .agg(pl.col("criterion").str.join(", "))
    )
    is_one_of_several = pl.len().over("row", "who") > 1
    heading = pl.when(is_one_of_several).then(pl.format("{} on {}", "who", "criterion"))
    return (
        _passages(scores, "mark", pl.col("criterion"), mark, pl.col("who")),
        _passages(reasons, "reason", heading.otherwise("who"), "rationale"),
    )


def _conversation(messages: pl.LazyFrame, calls: pl.LazyFrame) -> pl.LazyFrame:
    """Each message and then its calls. A reply that is a call's result shows only as that."""
    speaker = _joined("agent", "role").fill_null("message")
    if calls.head(1).collect().is_empty():
        return messages.sort(_STEP, maintain_order=True).select(
            "row", **_columns("message", speaker, "content")
        )
    tool, content = pl.col("tool"), pl.col("content")
    made = calls.group_by(_STEP).agg(tool.first(), n_alike=(tool == tool.first()).sum())
    said = looked_up(messages.with_row_index("place"), made, _STEP).sort("turn", "place")
    caller = pl.when(tool.is_not_null()).then("turn").forward_fill().over("row", "agent")
    results = calls.select("row", "agent", caller="turn", reply=pl.col("result").fill_null(""))
    is_reply = tool.is_null() & pl.col("role").ne_missing("assistant")
    said = said.with_columns(caller=caller, reply=pl.when(is_reply).then(content.fill_null("")))
    said = not_matching(said, results, ["row", "agent", "caller", "reply"])
    # Readers end a message with its calls, as lines of `name(arguments)`.
    opening = pl.format("\n{}(", tool)
    pieces = pl.format("\n{}", content).str.split(opening)
    n_kept = pieces.list.len().cast(pl.Int64) - pl.col("n_alike")
    words = pieces.list.head(n_kept.clip(1).fill_null(1)).list.join(opening).str.slice(1)
    words = pl.when(n_kept > 0, content.str.ends_with(")")).then(words).otherwise(content)
    kind = pl.when("failed").then(pl.lit("failed call")).otherwise(pl.lit("call"))
    steps = [
        said.select(*_STEP, **_columns("message", speaker, words.fill_null(""))),
        calls.select(*_STEP, **_columns(kind, tool, "arguments", pl.col("result"))),
    ]
    return pl.concat(steps).sort(_STEP, maintain_order=True).drop("agent", "turn")


def _passages(
    rows: pl.LazyFrame,
    kind: str,
    heading: str | pl.Expr,
    text: str | pl.Expr,
    detail: pl.Expr | None = None,
) -> pl.LazyFrame:
    return rows.select("row", **_columns(kind, heading, text, detail)).filter(pl.col("text") != "")


def _columns(
    kind: str | pl.Expr, heading: str | pl.Expr, text: str | pl.Expr, detail: pl.Expr | None = None
) -> dict[str, pl.Expr]:
    """A string is the kind or the heading itself, and the name of the column that has the text."""
    return {
        "kind": pl.lit(kind) if isinstance(kind, str) else kind,
        "heading": pl.lit(heading) if isinstance(heading, str) else heading.fill_null(""),
        "text": (pl.col(text) if isinstance(text, str) else text).fill_null(""),
        "detail": no_text() if detail is None else detail,
    }


def _joined(*parts: str | pl.Expr) -> pl.Expr:
    """The parts that are known, or null if none is."""
    return pl.concat_str(parts, separator=" · ", ignore_nulls=True).replace("", None)


def _in_order(*parts: pl.LazyFrame) -> pl.DataFrame:
    return pl.concat(parts).sort("row", maintain_order=True).collect()
