"""The names that people give to the columns of a table of results."""

import re
from collections.abc import Iterable, Mapping

from evaldf.frames.schemas import VARIANT_COLUMNS

# For each of our columns, tiers of other names for it: an earlier tier wins, and two names in one
# tier are ambiguous. Case, spaces and punctuation do not count.
_SHARED = {
    "benchmark": ["benchmark", "benchmark_name bench eval_name"],
    "run": ["run", "run_id", "run_name"],
    "task_id": [
        "task_id",
        "question_id",
        "problem_id item_id sample_id example_id doc_id instance_id prompt_id qid query_id "
        "scenario_id case_id test_id test_case_id",
        "task task_name item test_case scenario",
    ],
    "row_id": ["id", "uid", "uuid", "idx index"],
    "prompt": ["prompt", "question", "problem", "instruction", "input", "query"],
    "target": ["target", "ground_truth", "gold gold_answer", "expected expected_answer",
               "expected_output", "correct_answer", "reference reference_answer"],
    "trial": ["trial", "epoch", "attempt", "repeat repetition rep replicate", "iteration"],
    "judge": ["judge", "judge_model judge_name", "grader evaluator scorer"],
    "rater": ["rater", "rater_id worker worker_id annotator annotator_id labeler labeller"],
    "rationale": ["rationale", "explanation", "judgment judgement"],
    "error": ["error", "error_message exception"],
}  # fmt: skip
_VARIANTS = {column: [column] for column in VARIANT_COLUMNS}
LONG = {
    **_SHARED,
    **_VARIANTS,
    "model": ["model", "model_name", "model_id", "llm", "system agent candidate generator engine"],
    "success": [
        "success",
        "correct is_correct passed pass is_success succeeded successful solved resolved pass_fail "
        "is_solved is_resolved is_passed",
        "result outcome verdict grade correctness ok",
    ],
    "score": [
        "score",
        "reward accuracy acc exact_match em f1 rating points mark marks final_score total_score "
        "overall_score judge_score",
        "value result outcome grade correctness",
    ],
    "criterion": ["criterion", "criteria metric metric_name"],
    "status": ["status"],
    "source_status": ["source_status"],
    "answer": ["answer", "model_answer", "response", "prediction pred", "output", "completion"],
    "cost": ["cost", "cost_usd", "total_cost"],
    "input_tokens": ["input_tokens", "prompt_tokens", "tokens_in"],
    "output_tokens": ["output_tokens", "completion_tokens", "tokens_out"],
    "seconds": ["seconds", "latency_s latency_seconds", "duration_s duration_seconds", "time_s"],
}
WIDE = {r: tiers for r, tiers in (_SHARED | _VARIANTS).items() if r not in ("rationale", "error")}
PAIRWISE = {
    **_SHARED,
    "model_a": ["model_a", "left left_model model_left", "model_1 first_model system_a player_a",
                "first a", "model_x"],
    "model_b": ["model_b", "right right_model model_right",
                "model_2 second_model system_b player_b", "second b", "model_y"],
    "winner": ["winner", "preference preferred verdict vote choice",
               "result outcome label better win"],
    "loser": ["loser"],
    "score_a": ["score_a"],
    "score_b": ["score_b"],
    "won_a": ["winner_model_a"],
    "won_b": ["winner_model_b"],
    "tied": ["winner_tie", "tie is_tie tied draw is_draw"],
    "margin": ["margin"],
    "seated": ["seated"],
    "length_a": ["length_a"],
    "length_b": ["length_b"],
    "response_a": ["response_a", "answer_a output_a", "conversation_a"],
    "response_b": ["response_b", "answer_b output_b", "conversation_b"],
}  # fmt: skip

SETS_OF_TASKS = ("dataset", "datasetname", "task", "taskname", "eval", "suite")
RATES = ("accuracy", "acc", "successrate", "passrate")

LIKE_A_TASK = r"(?s)^(?:\w+ )?\S*[0-9]\S*$|\?$|.{40}"
"""An id, a question or a long prompt, unlike a title or the label of a summary."""

MODELS = "models"
"""The entry of `columns=` that lists the model columns of a wide table, with commas between."""

_MODEL_FAMILY = re.compile(
    r"gpt|claude|llama|gemini|gemma|mi[sx]tral|qwen|deepseek|grok|sonnet|opus|haiku|falcon|vicuna"
    r"|kimi|olmo|\b(?:o[134]|phi|glm|yi|command|model|baseline|ours|[0-9]+b)\b"
)
_AMOUNT = re.compile(
    r"\b(?:id|toks?|tokens?|chars|words|cost|usd|price|latency|seconds|secs?|ms|time|duration|len"
    r"|length|confidence|pred|prediction|answer|turns?|rank|(?<!by )steps?(?! [0-9]| by))\b"
)
_PROPERTY = re.compile(
    r"^(?:is|has|n|num|no|use)\b|\b(?:idx|index|count|difficulty|level|year|date|timestamp|size"
    r"|seed|temperature|loss|lr|weight|fold|split|label|precision|recall|f1|bleu|rouge\w*|accuracy"
    r"|score|rate|total|sum|average|avg|mean|median|std|min|max|overall|number|unnamed|^all$|diff"
    r"|difference|delta|step|both|agree\w*|hard|flag\w*|points|prob\w*|perplexity|faithfulness|type"
    r"|relevanc[ey]|toxicity|coherence|fluency|helpfulness|similarity|errors?|cached|truncated)\b"
)
_LOWER_IS_BETTER = re.compile(
    r"\b(?:loss|nll|errors?|err|perplexity|ppl|bpb|bits per|wer|cer|ter|mae|mse|rmse|ece|brier"
    r"|toxic\w*|hallucinat\w*|harmful\w*|unsafe|jailbr\w*|attack success|bias|biased|regret"
    r"|fail|failed|failures?|wrong|incorrect|broken|violations?|distance|latency|cost|seconds|rank)\b"
)
_NEGATION = re.compile(r"\b(?:no|non|not|free|without|neg|negative|inverse|reciprocal|reduction)\b")
_HIGHER_IS_BETTER = re.compile(
    r"^(?:(?:final|total|overall|judge) )?(?:score|rating|points|marks?)$|\b(?:reward|accuracy|acc"
    r"|exact match|em|f1|precision|recall|bleu|rouge\w*|correct|correctness|success|pass|passed)\b"
)
_SCALE = re.compile(r"(?i)\s*[(\[](?:[0-9]+ ?(?:[-–]|to) ?[0-9]+|\w* ?/ ?\w+|out of [0-9]+)[)\]]$")
_KNOWN = {
    re.sub(r"[\W_]", "", name): role
    for roles in (PAIRWISE, LONG)
    for role, tiers in roles.items()
    for name in " ".join(tiers).split()
    if len(name) > 1
}


def squashed(name: str) -> str:
    """A name as it is compared: in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", name.casefold())


def snake_case(name: str) -> str:
    """A header as the name of a metadata column: `Task Type` gives `task_type`."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def known_role(name: str) -> str | None:
    """Which of our columns a header could stand for."""
    return _KNOWN.get(squashed(without_scale(name)))


def roles_among(headers: Iterable[str], columns: Mapping[str, str]) -> dict[str, str]:
    """The role of each header that the user named in `columns`, or that is known by its name."""
    named = {squashed(each): role for role, name in columns.items() for each in name.split(",")}
    return {h: role for h in headers if (role := named.get(squashed(h)) or known_role(h))}


def without_scale(name: str) -> str:
    """A header without the scale that people add, as in `Score (1-10)` and `Correct (Y/N)`."""
    return _SCALE.sub("", name)


def looks_like_model(name: str) -> bool:
    """Whether a header names a well-known family of models."""
    return bool(_MODEL_FAMILY.search(words(name)))


def describes_tasks(name: str) -> bool:
    """Whether a header names a property or a statistic, and so cannot be a model's name."""
    return is_amount(name) or bool(_PROPERTY.search(words(name)))


def is_amount(name: str) -> bool:
    """Whether a header names a cost, a time or the like, as `gpt-4 latency (s)` does."""
    return bool(_AMOUNT.search(words(name)))


def higher_is_better(name: str) -> bool | None:
    """Which way a measure of this name is better, if the name leaves no doubt."""
    spaced = words(without_scale(name))
    if _LOWER_IS_BETTER.search(spaced):
        return None if _NEGATION.search(spaced) or "pass" in spaced.split() else False
    return True if _HIGHER_IS_BETTER.search(spaced) else None


def is_unnamed(name: str) -> bool:
    """Whether a column had no header, as the index that pandas and R write has none."""
    return squashed(name).startswith(("unnamed", "indexlevel"))


def unique_names(headers: Iterable[str]) -> list[str]:
    """Trimmed headers, in which blanks get a name and repeats a number."""
    unique: dict[str, None] = {}
    for place, header in enumerate(headers, start=1):
        name = base = " ".join(header.split()).strip("\ufeff\u200b") or f"unnamed_{place}"
        repeat = 1
        while name in unique:
            repeat += 1
            name = f"{base} ({repeat})"
        unique[name] = None
    return list(unique)


def words(name: str) -> str:
    """A name in lower case, with single spaces for its punctuation."""
    return re.sub(r"[\W_]+", " ", name.casefold()).strip()
