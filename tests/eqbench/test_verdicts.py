import pytest

from evaldf.eqbench.pack import Rubric
from evaldf.eqbench.verdicts import pairwise_response, rubric_marks
from evaldf.formats.eqbench.comparisons import count_plus_signs

RUBRIC = Rubric(None, criteria=("score", "style"), scored=("score",))


@pytest.mark.parametrize(
    ("reply", "mark"),
    [
        ('{"score": "15/20", "extra": 99}', 15),
        ('{"why":"wrote [4, ] here","score":2,}', 2),
        ('maybe {"score":1}</think>{"score":7}', 7),
        ('{"why":"a <think> tag","score":3}', 3),
        ('Here:\n```json\n{"score": 7.5, "style": "N/A"}\n```', 7.5),
        ('{"score": 0}', 0),
    ],
)
def test_a_mark_is_taken_from_what_judges_really_write(reply, mark):
    assert rubric_marks(reply, RUBRIC) == {"score": mark}


@pytest.mark.parametrize(
    "reply",
    [
        '{"reason":"unsure"}',
        '{"style": 12}',
        '{"score": 45}',
        '{"score": "-3"}',
        '{"score": "0-20"}',
        '{"score": true}',
        '{"score": 10, "style": 21}',
        '{"score": 1',
    ],
)
def test_an_unusable_rubric_reply_gives_no_marks(reply):
    with pytest.raises(ValueError, match=r"mark|JSON"):
        rubric_marks(reply, RUBRIC)


def test_plus_signs_in_the_reasoning_do_not_count():
    reply = '{"chain_of_thought_reasoning": "A0493 has 3+", "a": "A0493++", "b": "A0488+", "n": 3,}'

    assert count_plus_signs(pairwise_response(reply)) == (2, 1)


@pytest.mark.parametrize(
    "mark", ["winner & disparity rating", "A0391++", "A0493", "A0493++++++", "A0488++ over A0493"]
)
def test_an_unusable_pairwise_reply_is_never_a_draw(mark):
    with pytest.raises(ValueError, match="winner"):
        pairwise_response(f'{{"overall_eq": "{mark}"}}')
