"""Read a table of pairwise verdicts: a row a comparison of two models."""

import polars as pl

from evaldf.errors import InputError
from evaldf.readers import verdicts
from evaldf.readers.decoding import decode_json
from evaldf.readers.table import doubts, keys, names
from evaldf.readers.table.keys import Defaults
from evaldf.readers.table.outcomes import add_runs, note_near_names
from evaldf.readers.table.roles import Roles
from evaldf.readers.table.sheet import Sheet

# How Chatbot Arena and MT-Bench name the people who voted.
_PERSON = r"^(?:(?:arena_user|expert|author|user)_\w+|[0-9a-f-]{22,})$"
_ARENA_COLUMNS = {"anony", "conversationa", "winnermodela"}
_SEAT_NAMES = ("left", "first")


def is_pairwise(roles: Roles) -> bool:
    """Whether the columns name two models and a verdict."""
    if {"model_a", "model_b"} <= roles.keys():
        return not roles.keys().isdisjoint(("winner", "score_a", "won_a"))
    return {"winner", "loser"} <= roles.keys()


def read_pairwise(sheet: Sheet, roles: Roles, defaults: Defaults) -> None:
    """Fill `comparisons`, in the table's order."""
    ranked = "model_a" not in roles or "model_b" not in roles
    seats = [roles[role] for role in (("winner", "loser") if ranked else ("model_a", "model_b"))]
    unnamed = sheet.text(seats[0]).is_null() | sheet.text(seats[1]).is_null()
    sheet.drop(unnamed, "a model's name is blank, so the row is left out")
    keys.settle_task(sheet, roles, per_task=False)
    doubts.note_counts(sheet, roles)
    trials = keys.trials(sheet, roles)
    rows = pl.DataFrame(
        [
            keys.named(sheet, roles, "benchmark", defaults.benchmark),
            keys.named(sheet, roles, "run", defaults.run),
            keys.task_ids(sheet, roles),
            *([] if trials is None else [trials]),
            *_judges(sheet, roles, defaults),
            sheet.text(seats[0]).alias("model_a"),
            sheet.text(seats[1]).alias("model_b"),
            keys.prose(sheet, roles, "rationale"),
            keys.errors(sheet, roles),
            *_amounts(sheet, roles),
        ]
    )
    keys.add_tasks(sheet, roles, rows)
    note_near_names(sheet, pl.concat([rows["model_a"], rows["model_b"]]))
    rows = rows.with_columns(score_a=1.0) if ranked else _with_verdicts(sheet, roles, rows)
    if "tied" in roles and "winner" in roles:
        tied = sheet.booleans(roles["tied"]).fill_null(False)
        rows = rows.with_columns(rows["score_a"].set(tied, 0.5))
    failed = pl.when(pl.col("score_a").is_null()).then(pl.lit("no verdict"))
    # The label stays as metadata, since it tells a tie of two bad answers from other ties.
    used = [column for role, column in roles.items() if ranked or role != "winner"]
    rows = rows.with_columns(
        *keys.metadata(sheet, used, "comparisons"),
        seated=False if ranked else _seated(sheet, roles, rows),
        error=pl.coalesce("error", failed),
        path=pl.lit(sheet.path),
    )
    sheet.tables.add("comparisons", rows)
    add_runs(sheet, rows.select("benchmark", "run"), roles, defaults)


def _judges(sheet: Sheet, roles: Roles, defaults: Defaults) -> list[pl.Series]:
    judge = keys.named(sheet, roles, "judge", defaults.stem)
    rater = keys.named(sheet, roles, "rater", None)
    if "judge" not in roles:
        return [judge, rater]
    person = judge.str.contains(_PERSON) | ("anony" in sheet.frame.columns)
    return [judge.set(person, "human"), rater.zip_with(rater.is_not_null() | ~person, judge)]


def _amounts(sheet: Sheet, roles: Roles) -> list[pl.Series]:
    columns = []
    for role in ("margin", "length_a", "length_b"):
        if role in roles:
            amounts = sheet.numbers(roles[role], whole=role != "margin")
            sheet.note_unread(roles[role], amounts, "a number", "warning")
            columns.append(amounts.alias(role))
        elif column := roles.get(role.replace("length", "response")):
            text = sheet.text(column)
            if names.squashed(column).startswith("conversation"):
                columns.append(pl.Series(role, map(_reply_length, text), pl.Float64))
            else:
                columns.append(text.str.len_chars().alias(role))
    return columns


def _reply_length(conversation: str | None) -> float | None:
    """The characters that the assistant wrote, in a conversation stored as JSON."""
    try:
        turns = decode_json((conversation or "").encode())
        replies = [turn["content"] for turn in turns if turn["role"] == "assistant"]
        parts = [p for reply in replies for p in ([reply] if isinstance(reply, str) else reply)]
        return float(sum(len(p if isinstance(p, str) else p["text"] or "") for p in parts))
    except (InputError, TypeError, KeyError):
        return None


def _with_verdicts(sheet: Sheet, roles: Roles, rows: pl.DataFrame) -> pl.DataFrame:
    if "score_a" in roles and "score_b" in roles:
        lead = sheet.numbers(roles["score_a"]) - sheet.numbers(roles["score_b"])
        rows = rows if "margin" in roles else rows.with_columns(margin=lead)
        if "winner" not in roles:
            sheet.note_unread(roles["score_a"], lead, "one of two numbers", "error")
            return rows.with_columns(score_a=(lead.sign() + 1) / 2)
    elif "score_a" in roles:
        shares = sheet.numbers(roles["score_a"])
        shares = shares.set(~shares.is_between(0, 1).fill_null(True), None)
        sheet.note_unread(roles["score_a"], shares, "a number from 0 to 1", "error")
        return rows.with_columns(score_a=shares)
    if "winner" not in roles:
        return rows.with_columns(score_a=_from_flags(sheet, roles))
    labels = sheet.text(roles["winner"])
    scores = _from_labels(labels, rows)
    failures = [label for label in labels.unique() if verdicts.is_failure(label)]
    read = scores.set(labels.is_in(failures).fill_null(False), 0.0)
    sheet.note_unread(roles["winner"], read, "a known verdict or either model's name", "error")
    unread = labels.set(scores.is_not_null() | ~sheet.present(roles["winner"]), None)
    return rows.with_columns(score_a=scores, error=pl.coalesce("error", "no verdict: " + unread))


def _from_labels(labels: pl.Series, rows: pl.DataFrame) -> pl.Series:
    meanings = {label: verdicts.score_of(label) for label in labels.drop_nulls().unique()}
    label, a, b = pl.lit(labels), pl.col("model_a"), pl.col("model_b")

    def names_seat(seat: pl.Expr) -> pl.Expr:
        return label.str.to_lowercase() == seat.str.to_lowercase()

    by_name = rows.select(
        pl.when(a != b).then(
            pl.when(label == a).then(1.0).when(label == b).then(0.0)
            .when(names_seat(a)).then(1.0).when(names_seat(b)).then(0.0)
        )
    ).to_series()  # fmt: skip
    meanings |= _numbered_seats(labels.filter(by_name.is_null()), labels.name)
    by_label = labels.replace_strict(meanings, default=None, return_dtype=pl.Float64)
    # With models called A and B, a label is a name only if every decisive one can be.
    if (by_label.is_in([0.0, 1.0]) & by_name.is_null()).any():
        return by_label.fill_null(by_name)
    return by_name.fill_null(by_label)


def _numbered_seats(labels: pl.Series, column: str) -> dict[str, float | None]:
    """1 and 2 name the seats, unless there is no 2, or other numbers show a scale or a code."""
    cells = labels.drop_nulls().unique()
    numbers = dict(zip(cells, cells.cast(pl.Float64, strict=False), strict=True))
    found = {number for number in numbers.values() if number is not None and number == number}
    if found and (2 not in found or found - {1, 1.5, 2}):
        raise InputError(
            f"is ambiguous: {column!r} holds numbers, which could be seats or scores. If it is the "
            f"first model's score (1 a win, 0.5 a tie, 0 a loss), say --column score_a={column}; "
            "else write A, B or tie"
        )
    return {cell: {1.0: 1.0, 1.5: 0.5, 2.0: 0.0}.get(n) for cell, n in numbers.items() if n}


def _from_flags(sheet: Sheet, roles: Roles) -> pl.Series:
    """Three columns, of which the winner's holds a 1."""
    given = [role for role in ("won_a", "won_b", "tied") if role in roles]
    flags = pl.DataFrame([sheet.booleans(roles[role]).alias(role) for role in given])
    worth = {"won_a": 1.0, "won_b": 0.0, "tied": 0.5}
    score = pl.sum_horizontal(pl.col(role) * worth[role] for role in given)
    scores = flags.select(pl.when(pl.sum_horizontal(given) == 1).then(score)).to_series()
    sheet.note_rows(scores.is_null(), "not exactly one winner's column is set", "error")
    return scores


def _seated(sheet: Sheet, roles: Roles, rows: pl.DataFrame) -> pl.Series | bool:
    """Whether the first model was shown first. A table that sorts each pair does not say."""
    if "seated" in roles:
        return sheet.booleans(roles["seated"])
    if any(word in names.squashed(roles["model_a"]) for word in _SEAT_NAMES):
        return True
    if not _ARENA_COLUMNS.isdisjoint(map(names.squashed, sheet.frame.columns)):
        return True
    pairs = set(rows.select("model_a", "model_b").unique().rows())
    return any(a != b and (b, a) in pairs for a, b in pairs) and rows["score_a"].min() != 1
