"""lm-evaluation-harness: real runs, and made-up ones in the layouts of other versions."""

import json
import shutil
from datetime import UTC, datetime

import pytest

import evaldf as ev
from evaldf.readers.lm_eval import transcripts

STAMP = "2026-01-05T09-30-00.000001"


def record(doc_id, value=1.0, *, metric="exact_match", reply="4", **fields):
    return {
        "doc_id": doc_id,
        "doc": {"question": "How much? " * 10, "subject": "sums"},
        "target": "4",
        "arguments": [["Q: 2+2?\nA:", {"until": ["\n"]}]],
        "resps": [[reply]],
        "filtered_resps": [reply],
        metric: value,
        **fields,
    }


def results(figures, task="sums", **fields):
    return {
        "results": {task: {**figures, "alias": task}},
        "configs": {task: {}},
        "versions": {task: 1},
        "config": {"model": "hf", "model_args": "pretrained=example/heron-7b,token=hunter2"},
        **fields,
    }


def write_run(folder, document, records):
    (folder / f"results_{STAMP}.json").write_text(json.dumps(document))
    samples = folder / f"samples_sums_{STAMP}.jsonl"
    samples.write_text("".join(json.dumps(each) + "\n" for each in records))
    return samples


def said(evals):
    return "\n".join(evals.problems["message"])


@pytest.fixture(scope="module")
def qwen(data):
    return data / "lm_eval" / "Qwen__Qwen3-8B"


def test_two_runs_in_a_folder_give_their_stated_figures(qwen):
    evals = ev.read(qwen, strict=True)

    rates = ev.success_rate(evals.outcomes, by=["model", "run"])

    for task, expected in {"belief": 0.45, "desire": 0.60, "intention": 0.2}.items():
        own = rates.filter(benchmark=f"negotiationtom_{task}")
        assert own.select("model", "n").rows() == [("Qwen/Qwen3-8B", 20)] * 2
        assert own["success_rate"].to_list() == pytest.approx([expected] * 2)
    assert sorted(evals.runs["reported_score"]) == [0.2, 0.2, 0.45, 0.45, 0.6, 0.6]
    assert set(evals.outcomes["task_group"]) == {"negotiationtom"}
    assert evals.problems.is_empty()


def test_metrics_that_are_lists_are_kept_as_labels(qwen):
    scores = ev.read(qwen).scores.filter(criterion="micro_f1")

    assert scores["value"].null_count() == scores.height == 40
    assert json.loads(scores["label"][0])[1] == ["Build-Rapport"]


def test_the_answer_to_multiple_choice_is_the_likeliest(qwen):
    evals = ev.read(qwen)

    joined = evals.outcomes.filter(benchmark="negotiationtom_desire").join(
        evals.tasks, on=["benchmark", "run", "task_id"]
    )

    chose_gold = [answer == gold for answer, gold in joined["answer", "target"].rows()]
    assert len(chose_gold) == 40
    assert chose_gold == joined["success"].to_list()


def test_samples_that_were_cut_short_are_reported(data):
    evals = ev.read(data / "lm_eval" / "cut_short")

    assert evals.outcomes.height == 6
    assert evals.runs.select("n_expected", "reported_score").rows() == [(100, 0.75), (100, 0.77)]
    assert evals.problems["severity"].to_list() == ["warning"] * 2
    assert "holds 3 documents where the results count 100" in said(evals)
    assert "0.3333 where the results state 0.75" in said(evals)
    roles = evals.messages.filter(model="gemma3:12b-u1", task_id="16")["role"].to_list()
    assert roles[0] == "user"
    assert roles[-1] == "assistant"


def test_a_results_file_brings_its_samples_and_samples_their_model(qwen):
    from_results = ev.read(sorted(qwen.glob("results_*"))[0])
    from_samples = ev.read(sorted(qwen.glob("samples_*"))[0])

    assert from_results.outcomes.height == 60
    assert from_samples.runs.select("model", "reported_score").rows() == [("Qwen/Qwen3-8B", 0.45)]
    assert from_samples.problems.is_empty()


def test_a_copied_folder_counts_once(qwen, tmp_path):
    shutil.copytree(qwen, tmp_path / "copy", copy_function=shutil.copyfile)

    assert ev.read([qwen, tmp_path]).outcomes.height == 120


@pytest.mark.parametrize("named", [True, False], ids=["filters named", "filters in order"])
def test_a_document_is_one_outcome_however_many_filters(tmp_path, named):
    values = {"strict": [1, 0], "flexible": [1, 1]}
    records = [
        record(doc_id, value, **({"filter": name} if named else {}))
        for name, marks in values.items()
        for doc_id, value in enumerate(marks)
    ]
    write_run(tmp_path, results({"exact_match,strict": 0.5, "exact_match,flexible": 1}), records)

    evals = ev.read(tmp_path)

    assert evals.outcomes.select("task_id", "trial", "success", "subject").rows() == [
        ("0", 1, True, "sums"),
        ("1", 1, False, "sums"),
    ]
    assert evals.scores.filter(task_id="1").select("judge", "criterion", "value").rows() == [
        ("strict", "exact_match", 0),
        ("flexible", "exact_match", 1),
    ]
    assert evals.problems.is_empty()


def test_the_order_of_filters_is_the_configurations(tmp_path):
    config = {"sums": {"filter_list": [{"name": "strict"}, {"name": "flexible"}]}}
    document = results({"exact_match,flexible": 1, "exact_match,strict": 0}, configs=config)
    write_run(tmp_path, document, [record(0, 0), record(0, 1)])

    evals = ev.read(tmp_path)

    assert evals.outcomes["score"].to_list() == [0]
    assert evals.problems.is_empty()


def test_the_layout_before_timestamps_is_read(tmp_path):
    document = results({"acc,none": 0.5}, task="arc_easy")
    document["results"]["easy"] = {"acc,none": 1}
    (tmp_path / "results.json").write_text(json.dumps(document))
    choices = {
        "arguments": [["Q", " cat"], ["Q", " dog"]],
        "filtered_resps": [[-2, False], [-1, True]],
    }
    records = [record(i, i, metric="acc", **choices) for i in (0, 1)]
    (tmp_path / "pretrained__example__heron-7b_arc_easy.jsonl").write_text(
        json.dumps(records, indent=2)
    )

    evals = ev.read(tmp_path)

    assert evals.outcomes.select("benchmark", "run", "model", "success", "answer").rows() == [
        ("arc_easy", tmp_path.name, "example/heron-7b", success, "dog") for success in (False, True)
    ]
    assert "no samples for easy" in said(evals)


def test_samples_within_the_results_are_read(tmp_path):
    document = results({"exact_match,none": 0.5}, samples={"sums": [record(0), record(1, 0)]})
    (tmp_path / "out.json").write_text(json.dumps(document))

    evals = ev.read(tmp_path)

    assert evals.outcomes["success"].to_list() == [True, False]
    assert evals.messages["content"].to_list() == ["Q: 2+2?\nA:", "4"] * 2


@pytest.mark.parametrize("name", ["acc,none", "acc"], ids=["0.4", "0.3"])
def test_results_without_samples_give_a_run_and_no_outcomes(tmp_path, name):
    document = results({name: 0.025, name.replace("acc", "acc_stderr"): 0}, date=1767605400)
    (tmp_path / "results.json").write_text(json.dumps(document))

    evals = ev.read(tmp_path)

    assert evals.outcomes.is_empty()
    assert evals.runs.select("reported_score", "started").rows() == [
        (0.025, datetime(2026, 1, 5, 9, 30, tzinfo=UTC))
    ]
    assert "--log_samples" in said(evals)
    assert "hunter2" not in evals.runs["settings"].item()


def test_samples_without_results_say_that_the_model_is_a_guess(tmp_path):
    folder = tmp_path / "example__heron-7b"
    folder.mkdir()
    write_run(folder, {}, [record(0)])
    (folder / f"results_{STAMP}.json").unlink()

    evals = ev.read(folder)

    assert evals.outcomes.select("benchmark", "run", "model").row(0) == (
        "sums",
        STAMP,
        "example/heron-7b",
    )
    assert "no results file" in said(evals)


def test_a_stored_error_of_zero_is_computed_afresh(tmp_path):
    document = results({"exact_match,none": 0.025, "exact_match_stderr,none": 0})
    write_run(tmp_path, document, [record(i, float(i == 0)) for i in range(40)])

    outcomes = ev.read(tmp_path).outcomes

    assert ev.mean_score(outcomes)["se"].item() == pytest.approx(0.025)
    assert ev.success_rate(outcomes).select("ci_low", "ci_high").row(0) == pytest.approx(
        (0.0044, 0.1288), abs=5e-5
    )


def test_a_log_likelihood_is_never_the_score(tmp_path):
    document = results({"perplexity,none": 7.4, "acc,none": 1})
    write_run(tmp_path, document, [record(0, -2.0, metric="perplexity", acc=1)])

    evals = ev.read(tmp_path)

    assert evals.outcomes["score"].to_list() == evals.runs["reported_score"].to_list() == [1]
    assert evals.problems.is_empty()


@pytest.mark.parametrize(
    ("figures", "fields", "value", "expected"),
    [
        ({"f1,none": 0.4}, {}, 0.4, ("graded", None, 0.4)),
        ({"f1,none": 1}, {"higher_is_better": {"sums": {"f1": False}}}, 1, ("graded", None, 1)),
        ({"f1,none": 0.4}, {}, [1, 0], ("graded", None, None)),
    ],
    ids=["a scale", "lower is better", "corpus-wide"],
)
def test_only_right_or_wrong_is_a_success(tmp_path, figures, fields, value, expected):
    write_run(tmp_path, results(figures, **fields), [record(0, value, metric="f1")])

    assert ev.read(tmp_path).outcomes.select("status", "success", "score").row(0) == expected


def test_empty_replies_missing_values_and_repeats_are_told_apart(tmp_path):
    records = [record(0, 0, reply=" "), record(1, float("nan")), record(2), record(2), {"doc": 1}]
    samples = write_run(tmp_path, results({"exact_match,none": 2 / 3}), records)
    samples.write_text(samples.read_text() + '{"doc_id": 5, "do')

    evals = ev.read(tmp_path)

    assert evals.outcomes.select("task_id", "trial", "status", "success").rows() == [
        ("0", 1, "no_answer", False),
        ("1", 1, "error", None),
        ("2", 1, "graded", True),
        ("2", 2, "graded", True),
    ]
    assert sorted(evals.problems.filter(severity="error")["line"]) == [5, 6]
    assert "repeats 1 documents" in said(evals)


def test_a_bad_first_record_costs_only_itself(tmp_path):
    write_run(tmp_path, results({"exact_match,none": 1}), [{"doc": 1}, record(0)])

    evals = ev.read(tmp_path)

    assert evals.outcomes["benchmark", "success"].rows() == [("sums", True)]
    assert evals.problems["line", "severity"].rows() == [(1, "error")]


def test_damaged_results_cost_only_themselves(tmp_path):
    write_run(tmp_path, {}, [record(0)])
    (tmp_path / f"results_{STAMP}.json").write_text('{"results": {"su')

    evals = ev.read(tmp_path)

    assert evals.outcomes.height == 1
    assert "truncated" in said(evals)


def test_what_version_0_3_wrote_out_is_read(tmp_path):
    results = {
        "results": {"sums": {"acc": 0.5, "acc_stderr": 0.5, "acc_norm": 1.0}},
        "versions": {"sums": 0},
        "config": {"model": "hf-causal", "model_args": "pretrained=example/heron"},
    }
    asked = {"prompt_0": "1 + 1 = 2", "prompt_1": "1 + 1 = 3", "logit_0": -1.5, "logit_1": -2.5}
    written = [
        {"doc_id": n, **asked, "truth": 0, "acc": f"{n}.0", "acc_norm": "1.0"} for n in (0, 1)
    ]
    (tmp_path / "results.json").write_text(json.dumps(results))
    (tmp_path / "sums_write_out_info.json").write_text(json.dumps(written))

    evals = ev.read(tmp_path)

    assert evals.outcomes.select("benchmark", "model", "success").rows() == [
        ("sums", "example/heron", False),
        ("sums", "example/heron", True),
    ]
    assert set(evals.scores["criterion"]) == {"acc", "acc_norm"}
    assert evals.tasks["target"].to_list() == ["0", "0"]
    assert evals.problems.is_empty()


def test_requests_keep_their_order_when_keys_were_sorted(tmp_path):
    arguments = {f"gen_args_{n}": {"arg_1": f" {n}", "arg_0": "Pick:"} for n in range(12)}
    likelihoods = [[str(-abs(n - 2)), "False"] for n in range(12)]
    fields = {"arguments": dict(sorted(arguments.items())), "filtered_resps": likelihoods}
    (path := tmp_path / f"samples_sums_{STAMP}.jsonl").write_text(json.dumps(record(0, **fields)))

    assert ev.read(path).outcomes["answer"].item() == "2"


def test_extensions_in_capitals_keep_a_run_together(tmp_path):
    write_run(tmp_path, results({"exact_match,none": 1}), [record(0)])
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_suffix(path.suffix.upper()))

    assert ev.read(tmp_path).outcomes["model"].to_list() == ["example/heron-7b"]


def choice_record(doc_id, likelihoods=("-2.0", "-1.5"), contexts=("Question:",) * 2, **fields):
    requests = zip(contexts, (" yes", " not at all"), strict=True)
    pairs = [[number, "False"] for number in likelihoods]
    return {
        "doc_id": doc_id,
        "doc": {"subject": "sums", "level": doc_id},
        "arguments": {
            f"gen_args_{n}": {"arg_0": c, "arg_1": t} for n, (c, t) in enumerate(requests)
        },
        "resps": [[pair] for pair in pairs],
        "filtered_resps": pairs,
        "filter": "none",
        "metrics": ["acc"],
        "acc": 1.0,
        **fields,
    }


@pytest.mark.parametrize(
    ("odd", "answer", "status"),
    [
        ({"likelihoods": ("-1", "-1e1")}, "yes", "graded"),
        ({"likelihoods": ("-1,5", "-1,25")}, "not at all", "graded"),
        ({"likelihoods": ("-1", "nan")}, None, "graded"),
        ({"contexts": ("", "Question:")}, None, "graded"),
        ({"acc": None}, "not at all", "error"),
        ({"metrics": ["bypass"]}, "not at all", "unfinished"),
        ({"filter": "other"}, None, "unfinished"),
        ({"doc": {"subject": "long " * 20, "new": 1}}, "not at all", "graded"),
    ],
)
def test_an_odd_record_reads_the_same_in_blocks_as_whole(
    tmp_path, monkeypatch, odd, answer, status
):
    monkeypatch.setattr("evaldf.readers.lm_eval.streaming._BLOCK_BYTES", 500)
    records = [*map(choice_record, range(3)), choice_record(3, **odd), choice_record(0)]
    write_run(tmp_path, results({"acc,none": 1.0}), records)

    # A named encoding has a file decoded whole.
    evals, whole = ev.read(tmp_path), ev.read(tmp_path, encoding="utf-8")

    assert evals.outcomes.select("task_id", "trial", "answer", "status").rows()[2:] == [
        ("2", 1, "not at all", "graded"),
        ("3", 1, answer, status),
        ("0", 2, "not at all", "graded"),
    ]
    for name in ("outcomes", "scores", "messages", "tasks", "problems"):
        assert evals[name].equals(whole[name])


@pytest.mark.parametrize(
    ("change", "cause"), [("reorder", "has changed since"), ("remove", "cannot be read")]
)
def test_samples_that_change_after_reading_cost_only_their_own_transcripts(tmp_path, change, cause):
    write_run(tmp_path, results({"acc,none": 1.0}), list(map(choice_record, range(3))))
    (samples,) = tmp_path.rglob("samples_*")
    shutil.copy(samples, samples.with_name(samples.name.replace("samples_", "samples_other_")))
    evals = ev.read(tmp_path)
    if change == "remove":
        samples.unlink()
    else:
        samples.write_text("\n".join(reversed(samples.read_text().splitlines())))

    with pytest.warns(ev.EvaldfWarning, match=f"{samples.name}: task . {cause}"):
        messages = evals.messages

    assert messages["benchmark"].str.starts_with("other_").all()
    assert messages["content"].to_list() == ["Question:", "not at all"] * 3


def test_samples_that_grow_after_reading_give_the_transcripts_of_what_was_read(tmp_path):
    records = list(map(choice_record, range(3)))
    write_run(tmp_path, results({"acc,none": 1.0}), records[:2])
    evals = ev.read(tmp_path)
    write_run(tmp_path, results({"acc,none": 1.0}), records)

    assert evals.messages["task_id"].to_list() == ["0", "0", "1", "1"]
    assert evals.problems.is_empty()


def test_a_document_that_the_main_filter_lacks_keeps_its_reply_and_target(tmp_path):
    under = {"first": 3, "main": 2}
    records = [choice_record(n, filter=f, target="1") for f in under for n in range(under[f])]
    write_run(tmp_path, results({"acc,main": 1.0, "acc,first": 1.0}), records)

    evals = ev.read(tmp_path)

    assert evals.outcomes.select("status", "answer").row(2) == ("unfinished", None)
    assert evals.messages["content"].to_list() == ["Question:", "not at all"] * 3
    assert evals.tasks["target"].to_list() == ["not at all"] * 3


@pytest.mark.filterwarnings("ignore::evaldf.EvaldfWarning")
@pytest.mark.parametrize(
    ("place", "odd"),
    [
        (0, {"doc_id": None, "doc": {"subject": "long " * 20, "tags": [1]}}),
        (4, {"doc": {"subject": "sums", "tags": ["HUGE"]}, "contexts": ("Q", "Q")}),
    ],
)
def test_a_fault_in_what_is_left_unread_costs_no_other_record(tmp_path, monkeypatch, place, odd):
    monkeypatch.setattr("evaldf.readers.lm_eval.streaming._BLOCK_BYTES", 1000)
    usual = {"doc": {"subject": "sums", "tags": [1]}}
    records = [
        choice_record(**{"doc_id": n} | usual | (odd if n == place else {})) for n in range(9)
    ]
    samples = write_run(tmp_path, results({"acc,none": 1.0}), records)
    samples.write_text(samples.read_text().replace('"HUGE"', "1e999"))

    evals, whole = ev.read(tmp_path), ev.read(tmp_path, encoding="utf-8")

    assert evals.outcomes["subject"].to_list() == ["sums"] * (8 + bool(place))
    for name in ("outcomes", "messages", "problems"):
        assert evals[name].equals(whole[name])


def test_a_repeat_that_does_not_name_its_filter_is_a_new_trial(tmp_path):
    records = [record(0, 1.0, filter="none"), record(0, 0.0)]
    write_run(tmp_path, results({"exact_match,none": 0.5}), records)

    assert ev.read(tmp_path).outcomes.select("trial", "score").rows() == [(1, 1.0), (2, 0.0)]


def test_a_fault_in_one_tasks_samples_costs_only_their_transcripts(tmp_path, monkeypatch):
    samples = write_run(tmp_path, results({"exact_match,none": 1.0}), [record(0)])
    shutil.copy(samples, samples.with_name(samples.name.replace("sums", "other")))
    evals, read = ev.read(tmp_path), transcripts._attempts
    monkeypatch.setattr(
        transcripts, "_attempts", lambda *given: read(*given) if given[2].task == "sums" else {}[0]
    )

    with pytest.warns(ev.EvaldfWarning, match="samples_other"):
        assert evals.messages["benchmark"].to_list() == ["sums"] * 2
