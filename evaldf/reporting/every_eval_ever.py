"""Write results in the exchange format Every Eval Ever, and say what is left out."""

import hashlib
import json
import re
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

import polars as pl

from evaldf.analysis.inputs import quietly
from evaldf.analysis.measures import main_value, measures
from evaldf.analysis.rates import mean_score
from evaldf.errors import EvaldfWarning, InputError
from evaldf.files.atomic import write_atomically
from evaldf.files.json_files import Record
from evaldf.formats import every_eval_ever as names
from evaldf.frames import KEY, SCHEMAS
from evaldf.frames.build import as_text
from evaldf.wording import count, listing

_Frames = Mapping[str, pl.DataFrame]

_RUN = ["run", "model"]
_METRICS = {"success": "success_rate", "score": "mean_score"}
_WRITTEN = ("outcomes", "messages", "tasks", "tool_calls", "runs", "reported", "problems")
_JOINED = ("_value", "_messages", "_prompt", "_target")
_SINGLE = "single_turn"
_UNPORTABLE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|[. ]$')
_RESERVED = re.compile(r"data|(?i:(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?)|")


def write_records(frames: _Frames, folder: Path) -> list[Path]:
    """A record for each run of a model, with its samples. A warning says what was left out."""
    measured = measures(frames["outcomes"].lazy())
    attempts = frames["outcomes"].with_columns(_value=main_value(measured))
    graded = attempts.drop_nulls("_value")
    figures = frames["reported"].drop_nulls(["model", "value"])
    # A result must state its direction, which only a headline is assumed to have.
    figures = figures.filter(pl.col("is_main") | pl.col("higher_is_better").is_not_null())
    results = _results(graded, figures, frames["runs"], measured)
    if results.is_empty():
        raise InputError("Every Eval Ever needs a model's score, and these results have none.")
    samples = _with_transcripts(graded, frames).partition_by(_RUN, as_dict=True)
    written = []
    for key, own in results.partition_by(_RUN, as_dict=True).items():
        written += _write_run(own, samples.get(key, graded.clear()), measured, folder)
    if lost := list(_left_out(frames, graded, results, figures.height, measured)):
        message = f"The export to Every Eval Ever leaves out {'; '.join(lost)}."
        warnings.warn(message, EvaldfWarning, stacklevel=3)
    return written


def _results(
    graded: pl.DataFrame, figures: pl.DataFrame, runs: pl.DataFrame, measured: dict[str | None, str]
) -> pl.DataFrame:
    """For each benchmark the figure of its samples, then the harness's main one and its others."""
    key = ["benchmark", *_RUN]
    about = runs.select(*key, "format", "started", "groups", "model_variant", "higher_is_better")
    parts = [figures.sort("is_main", descending=True, maintain_order=True).drop("training_step")]
    if graded.height:
        with quietly():
            means = mean_score(graded.select(*KEY, score="_value"), by=key)
        metrics = {benchmark: _METRICS[measure] for benchmark, measure in measured.items()}
        metric = pl.col("benchmark").replace_strict(metrics)
        is_rate = metric == _METRICS["success"]
        ours = means.join(about, on=key, how="left").select(
            *key,
            "se",
            "n",
            "model_variant",
            value="mean_score",
            metric=metric,
            higher_is_better=pl.when(is_rate).then(True).otherwise("higher_is_better"),
        )
        parts.insert(0, ours)
    results = pl.concat(parts, how="diagonal_relaxed")
    results = results.unique([*key, "metric"], keep="first", maintain_order=True)
    about = about.drop("model_variant", "higher_is_better")
    return results.join(about, on=key, how="left", maintain_order="left")


def _with_transcripts(graded: pl.DataFrame, frames: _Frames) -> pl.DataFrame:
    turn = [*KEY, "agent", "turn"]
    calls = frames["tool_calls"].group_by(turn).agg(calls=pl.struct("tool", "arguments", "result"))
    messages = frames["messages"].join(calls, turn, "left", nulls_equal=True, maintain_order="left")
    said = messages.group_by(KEY).agg(_messages=pl.struct("role", "content", "calls"))
    task = ["benchmark", "run", "task_id"]
    posed = frames["tasks"].select(*task, _prompt="prompt", _target="target")
    with_messages = graded.join(said, on=KEY, how="left", maintain_order="left")
    return with_messages.join(posed, on=task, how="left", maintain_order="left")


def _write_run(
    results: pl.DataFrame, attempts: pl.DataFrame, measured: dict[str | None, str], folder: Path
) -> list[Path]:
    first = {name: results[name].drop_nulls().first() for name in results.columns}
    run, model, harness = str(first["run"]), str(first["model"]), first["format"] or "unknown"
    collection = str(first["benchmark"] if results["benchmark"].n_unique() == 1 else harness)
    developer, _, name = model.partition("/") if "/" in model.strip("/") else ("unknown", "", model)
    evaluation_id = f"{collection}/{model}/{run}"
    # The same run gets the same name, so that exporting it again replaces it.
    digest = hashlib.sha256(evaluation_id.encode()).digest()[:16]
    parts = map(_portable, (collection, developer, name))
    stem = "/".join(["data", *parts, str(uuid.UUID(bytes=digest, version=4))])
    shared = {"schema_version": names.SCHEMA_VERSION, "evaluation_id": evaluation_id}
    details = {"deployment_type": "unknown", "model_availability": "unknown"}
    started = results["started"].dt.epoch("s").min()
    record: Record = {
        **shared,
        **_known(evaluation_timestamp=as_text(started)),
        "retrieved_timestamp": str(time.time()),
        "source_metadata": {
            "source_name": names.WRITER + version("evaldf"),
            "source_type": "evaluation_run",
            "source_organization_name": "unknown",
            "evaluator_relationship": "other",
            "additional_details": {names.RUN: run},
        },
        "eval_library": {"name": harness, "version": "unknown"},
        "model_info": {
            "name": name,
            "id": model,
            "developer": developer,
            "additional_details": details | _known(**{names.VARIANT: first["model_variant"]}),
        },
        "evaluation_results": [_result(row) for row in results.iter_rows(named=True)],
    }
    paths = [folder / f"{stem}.json", folder / f"{stem}{names.SAMPLES_ENDING}"]
    if attempts.height:
        rows = (shared | _sample(row, measured) for row in attempts.iter_rows(named=True))
        content = "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows).encode()
        write_atomically(paths[1], content)
        record["detailed_evaluation_results"] = {
            "format": "jsonl",
            "file_path": stem + names.SAMPLES_ENDING,
            "hash_algorithm": "sha256",
            "checksum": hashlib.sha256(content).hexdigest(),
            "total_rows": attempts.height,
        }
    else:
        paths.pop().unlink(missing_ok=True)
    write_atomically(paths[0], json.dumps(record, indent=2, allow_nan=False) + "\n")
    return paths


def _portable(name: str) -> str:
    """A folder's name that Windows and the format's datastore allow."""
    name = _UNPORTABLE.sub("_", name.lstrip(".")[:80])
    return f"_{name}" if _RESERVED.fullmatch(name) else name


def _known(**fields: object) -> Record:
    return {name: value for name, value in fields.items() if value is not None}


def _result(row: Record) -> Record:
    benchmark, metric = row["benchmark"], row["metric"]
    config = {"metric_name": metric, "lower_is_better": row["higher_is_better"] is False}
    if row["higher_is_better"] is None:
        config["additional_details"] = {names.DIRECTION_UNKNOWN: "true"}
    if metric == _METRICS["success"] and 0 <= row["value"] <= 1:
        config |= {"score_type": "continuous", "min_score": 0, "max_score": 1}
    error = None if row["se"] is None else {"value": row["se"]}
    uncertainty = _known(standard_error=error, num_samples=row["n"]) or None
    source = {"dataset_name": benchmark, "source_type": "other"}
    groups = {names.GROUPS: as_text(row["groups"])} if row["groups"] else None
    return {
        "evaluation_result_id": f"{benchmark}/{metric}",
        "evaluation_name": benchmark,
        "source_data": source | _known(additional_details=groups),
        "metric_config": config,
        "score_details": _known(score=row["value"], uncertainty=uncertainty),
    }


def _sample(row: Record, measured: dict[str | None, str]) -> Record:
    messages = row["_messages"] or []
    roles = [message["role"] for message in messages]
    has_tools = "tool" in roles or any(message["calls"] for message in messages)
    kind = "agentic" if has_tools else "multi_turn" if "assistant" in roles[:-1] else _SINGLE
    if kind == _SINGLE:
        replies = [each["content"] or "" for each in messages if each["role"] == "assistant"]
        said: Record = {"output": {"raw": replies}}
    else:
        said = {"messages": list(_turns(messages))}
    asked = [each["content"] or "" for each in messages if each["role"] != "assistant"]
    prompt = row["_prompt"] or "\n\n".join(asked if kind == _SINGLE else asked[:1])
    attribution = {
        "turn_idx": 0 if kind == _SINGLE else len(messages) - 1,
        "source": "output.raw" if kind == _SINGLE else "messages",
        "extracted_value": row["answer"],
        "extraction_method": "unknown",
        "is_terminal": True,
    }
    tokens = {name: row[name] for name in ("input_tokens", "output_tokens")}
    is_counted = all(n is not None and n >= 0 for n in tokens.values())
    is_timed = row["seconds"] is not None and row["seconds"] >= 0
    own = {k: v for k, v in row.items() if k not in SCHEMAS["outcomes"] and k not in _JOINED}
    return {
        "model_id": row["model"],
        "evaluation_name": row["benchmark"],
        "evaluation_result_id": f"{row['benchmark']}/{_METRICS[measured[row['benchmark']]]}",
        "sample_id": row["task_id"],
        "interaction_type": kind,
        "input": {"raw": prompt, "reference": [] if row["_target"] is None else [row["_target"]]},
        **said,
        "answer_attribution": [] if row["answer"] is None else [attribution],
        "evaluation": {"score": row["_value"], "is_correct": bool(row["success"])},
        "token_usage": {**tokens, "total_tokens": sum(tokens.values())} if is_counted else None,
        "performance": {"latency_ms": row["seconds"] * 1000} if is_timed else None,
        "error": row["error"],
        "metadata": {
            **{name: as_text(value) for name, value in own.items() if value is not None},
            names.TRIAL: str(row["trial"]),
            names.OUTCOME: as_text({name: row[name] for name in names.OUTCOME_COLUMNS}),
        },
    }


def _turns(messages: list[Record]) -> Iterator[Record]:
    """Messages with their calls. A tool's message names the call whose result it holds."""
    unanswered: dict[str, str | None] = {}
    for place, message in enumerate(messages):
        turn = {"turn_idx": place, "role": message["role"] or "", "content": message["content"]}
        if calls := {f"call_{place}_{n}": call for n, call in enumerate(message["calls"] or ())}:
            turn["tool_calls"] = [
                {"id": name, "name": call["tool"] or "", "arguments": _arguments(call["arguments"])}
                for name, call in calls.items()
            ]
            unanswered = {name: call["result"] for name, call in calls.items()}
        elif name := next((k for k, v in unanswered.items() if v == turn["content"]), None):
            turn["tool_call_id"] = [name]
            del unanswered[name]
        yield turn


def _arguments(text: str | None) -> dict[str, str]:
    """The format takes only text, by name. Arguments without names get their positions."""
    try:
        given = json.loads(text or "{}")
    except ValueError:
        given = text
    if not isinstance(given, dict):
        given = dict(enumerate(given if isinstance(given, list) else [given]))
    return {str(k): v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}


def _left_out(
    frames: _Frames,
    graded: pl.DataFrame,
    results: pl.DataFrame,
    n_figures: int,
    measured: dict[str | None, str],
) -> Iterator[str]:
    half_counted = pl.col("input_tokens").is_null() != pl.col("output_tokens").is_null()
    unmarked = [name for name, measure in measured.items() if measure == "score"]
    counts = {
        "{} without a grade": (frames["outcomes"].height - graded.height, "attempt"),
        "{} with no value or direction": (frames["reported"].height - n_figures, "reported figure"),
        "the tokens of {}, known one way only": (graded.filter(half_counted).height, "attempt"),
        "the `agent` of {}": (frames["messages"]["agent"].count(), "message"),
        "`failed`, `seconds` and the arguments' types of {}": (
            frames["tool_calls"].height,
            "tool call",
        ),
        "the settings of {}": (frames["runs"]["settings"].count(), "run"),
        **{f"{{}} of `{n}`": (f.height, "row") for n, f in frames.items() if n not in _WRITTEN},
    }
    yield from (words.format(count(n, noun)) for words, (n, noun) in counts.items() if n)
    if unmarked:
        yield f"the lack of a pass mark in {listing(unmarked)}, where `is_correct` is always false"
    if unknown := results["higher_is_better"].null_count():
        yield f"the unknown direction of {count(unknown, 'score')}, taken to be better when higher"
