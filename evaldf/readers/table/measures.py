"""Read the verdicts and scores of a table, and say what became of each attempt."""

import polars as pl

from evaldf.errors import InputError
from evaldf.frames import STATUSES
from evaldf.readers.table.sheet import PARTIAL, Sheet, per_value

_STATUS_WORDS = {
    "no_answer": "timeout timed_out refused refusal no_response",
    "truncated": "length max_tokens",
    "error": "errored err exception crash crashed api_error",
    "unfinished": "pending running skipped cancelled canceled incomplete ungraded not_run",
}
_STATUS_OF = {
    **{status: status for status in STATUSES},
    **{word: status for status, words in _STATUS_WORDS.items() for word in words.split()},
}


def status_words(text: pl.Expr) -> pl.Expr:
    """Our status for a word such as `timeout` or `skipped`, else null."""
    word = text.str.strip_chars().str.to_lowercase().str.replace_all(r"[\s-]+", "_")
    return word.replace_strict(_STATUS_OF, default=None, return_dtype=pl.String)


def is_measure(sheet: Sheet, column: str) -> bool:
    """Whether a column is mostly verdicts, scores or words such as `timeout`."""
    share = sheet.number_share(column) if sheet.present(column).any() else 0
    return share > 0.6 or (share > 0 and share + sheet.share(column, status_words) > 0.6)


def is_verdicts(sheet: Sheet, column: str) -> bool:
    """Whether a column has truth values, and no other numbers."""
    return 0 < sheet.truth_share(column) == sheet.number_share(column)


def read_measure(sheet: Sheet, column: str, *, verdict: bool, scale: float | None) -> pl.DataFrame:
    """A column of verdicts or scores as `value`, with the `word` of each cell that is neither.

    Cells that are not even a known word, such as `timeout`, are reported.
    """
    truths = sheet.booleans(column).cast(pl.Float64)
    text = sheet.text(column)
    partial = text.str.contains(PARTIAL).fill_null(False)
    truths = truths.set(partial, 0.5)
    values = truths if verdict else _scores(sheet, column, scale)
    if values.has_nulls():
        values = values.zip_with(values.is_not_null(), truths)
    word = text.set((values.is_not_null() & ~partial) | ~sheet.present(column), None)
    if word.null_count() < len(word):
        known = per_value(word, status_words)
        read = known.zip_with(known.is_not_null(), values.cast(pl.String))
        sheet.note_unread(column, read, "true or false" if verdict else "a number", "error")
    return pl.DataFrame({"value": values, "word": word})


def settle(attempts: pl.DataFrame) -> pl.DataFrame:
    """Give each attempt its `status`, and make `success` and `score` agree with it.

    `attempts` has `success`, `score`, `error`, `source_status` and the `word` found in place of a
    value. Without a column `success`, scores that are all 0 or 1 are taken as verdicts.
    """
    score, word = pl.col("score"), pl.col("word")
    if "success" not in attempts.columns:
        is_verdict = score.is_in([0.0, 1.0]) | word.str.contains(PARTIAL).fill_null(False)
        binary = is_verdict.all().over("benchmark", *_criterion(attempts))
        attempts = attempts.with_columns(success=pl.when(binary).then(score == 1))
    said = per_value(attempts["source_status"], status_words)
    stated = pl.coalesce(
        pl.lit(said).replace("graded", None), per_value(attempts["word"], status_words)
    )
    graded = pl.col("success").is_not_null() | score.is_not_null()
    failed = pl.col("error").is_not_null() | word.is_not_null()
    inferred = pl.when(graded).then(pl.lit("graded")).when(failed).then(pl.lit("error"))
    attempts = attempts.with_columns(status=pl.coalesce(stated, inferred, pl.lit("unfinished")))
    status = pl.col("status")
    has_pass_mark = pl.col("success").is_not_null().any().over("benchmark")
    unanswered = (status == "no_answer") & has_pass_mark
    return attempts.with_columns(
        success=pl.when(unanswered).then(False).when(status == "graded").then("success"),
        score=pl.when(unanswered)
        .then(score.fill_null(0))
        .when(status.is_in(["graded", "no_answer"]))
        .then(score),
        source_status=pl.coalesce("source_status", word),
    ).drop("word")


def _criterion(attempts: pl.DataFrame) -> list[str]:
    return ["criterion"] if "criterion" in attempts.columns else []


def _scores(sheet: Sheet, column: str, scale: float | None) -> pl.Series:
    values = sheet.numbers(column)
    if sheet.frame[column].dtype == pl.Boolean:
        return values
    if sheet.frame[column].dtype != pl.String:
        return values / scale if scale else values
    percent = sheet.text(column).str.ends_with("%").fill_null(False)
    if scale:
        return values.zip_with(percent, values / scale)
    if percent.any() and (large := ~percent & (values > 1)).any():
        raise InputError(
            f"{column!r} mixes percentages with plain numbers such as "
            f"{sheet.text(column).filter(large)[0]!r}; give their full score with --score-scale"
        )
    return values
