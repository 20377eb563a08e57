import gzip
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaldf.errors import InputError
from evaldf.readers import File
from evaldf.readers.decoding import decode_json, json_text

RECORDS = [{"id": "007", "text": "café – “ok”"}, {"id": "008", "text": "a\nb"}]
ARRAY = json.dumps(RECORDS, ensure_ascii=False, indent=1)
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAVED = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be without a mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two members": lambda t: gzip.compress(t[:9].encode()) + gzip.compress(t[9:].encode()),
    "code fence": lambda text: f"```json\n{text}\n```\n".encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.json"):
        (tmp_path / name).write_bytes(content)
        return File(str(tmp_path / name))

    return save


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a"])
@pytest.mark.parametrize("text", [ARRAY, LINES], ids=["array", "lines"])
@pytest.mark.parametrize("way", SAVED)
def test_records_are_the_same_however_the_file_was_saved(saved, way, text, name):
    file = saved(SAVED[way](text), name)

    assert file.json == RECORDS
    assert [severity for _, severity, _ in file.problems if severity != "info"] == []
    assert file.first_record == RECORDS[0]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{"a": NaN, "b": -Infinity, "c": "NaN"}', {"a": None, "b": None, "c": "NaN"}),
        (rb'["\ud83d", "\ud83d\ude00", "\\ud83d"]', ["\ufffd", "😀", "\\ud83d"]),
        (b'{\n"a": "[4, ] // x", // why\n"b": [1,],\n}', {"a": "[4, ] // x", "b": [1]}),
        (b'{"a": "x\ty"}', {"a": "x\ty"}),
    ],
)
def test_loose_json_is_read_without_altering_strings(content, expected):
    assert decode_json(content) == expected


def test_a_bad_line_costs_only_itself_and_is_located(saved):
    file = saved('{"a": 1}\n\nnot json\n{"a": NaN}\n{"a": "é'.encode()[:-1], "a.jsonl")

    assert file.records == [(1, {"a": 1}), (4, {"a": None})]
    errors = [(line, message) for line, severity, message in file.problems if severity == "error"]
    assert [line for line, _ in errors] == [3, 5]
    assert "truncated" in errors[1][1]


def test_documents_printed_one_after_another_are_records(saved):
    file = saved(b'{\n "a": 1\n}\n{\n "a": 2\n}\n')

    assert file.records == [(1, {"a": 1}), (4, {"a": 2})]


def test_no_cut_of_a_document_passes_for_json_lines(saved):
    text = '{"run": "r",\n"rows": [\n{"a": 1},\n{"a": 2}\n],\n"more": [\n{"a": 3}\n]}'
    for end in range(1, len(text)):
        with pytest.raises(InputError, match="JSON"):
            _ = saved(text[:end].encode()).json


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \n", "is empty"),
        (random.Random(0).randbytes(500), "is binary"),
        (bytes(4096), "is binary"),
        (b'{"a": [1, 2', "is truncated"),
        (b'{"a": 1 "b": 2}', "line 1, column 9"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (gzip.compress(b"{}", mtime=0)[:8], "truncated gzip"),
        (gzip.compress(b"{}", mtime=0)[:-8] + bytes(8), "damaged gzip"),
    ],
)
def test_an_unreadable_file_gives_its_cause_and_no_record(saved, content, cause):
    file = saved(content)

    assert file.first_record == {}
    with pytest.raises(InputError, match=cause):
        _ = file.json


def test_a_cut_gzip_file_keeps_its_whole_lines(saved):
    rows = [{"n": n, "noise": random.Random(n).random()} for n in range(2000)]
    packed = gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode())
    file = saved(packed[: len(packed) // 2], "a.jsonl.gz")

    assert len(file.json) > 500
    assert file.json == rows[: len(file.json)]
    assert any("truncated gzip" in message for _, _, message in file.problems)


def test_a_repeated_key_is_reported_unless_nothing_is_lost(saved):
    file = saved(b'{"t1": {"goal": "a"}, "t1": {"goal": "b"}, "n": 1, "n": 1}')

    assert file.json == {"t1": {"goal": "b"}, "n": 1}
    assert [(severity, "'t1'" in text) for _, severity, text in file.problems] == [
        ("warning", True)
    ]


def test_a_failed_parse_is_not_repeated(saved, monkeypatch):
    calls, parse = [], json_text.parse
    monkeypatch.setattr(json_text, "parse", lambda *args: calls.append(1) or parse(*args))
    file = saved(b'{"a": ')

    for _ in range(3):
        assert file.first_record == {}
        with pytest.raises(InputError):
            _ = file.records

    assert len(calls) == 1


@pytest.mark.parametrize("start", [b"a,b\n", b"PK\x03\x04", b"PAR1"])
def test_detection_reads_only_the_head_of_what_is_not_json(saved, monkeypatch, start):
    monkeypatch.setattr(File, "content", property(lambda _: pytest.fail("read it all")))

    assert saved(start + b"1,2\n" * 5000, "a.csv").first_record == {}


def test_size_limit_names_the_variable_that_raises_it(saved, monkeypatch):
    packed = gzip.compress(b'["' + b"a" * (3 << 20) + b'"]')
    monkeypatch.setenv("EVALDF_MAX_DECOMPRESSED_MB", "2")
    with pytest.raises(InputError, match=r"2 MB.*EVALDF_MAX_DECOMPRESSED_MB"):
        _ = saved(packed).json

    monkeypatch.setenv("EVALDF_MAX_DECOMPRESSED_MB", "4")
    assert len(saved(packed).json[0]) == 3 << 20


def test_nesting_limit_names_the_variable_that_raises_it(monkeypatch):
    def nested(depth):
        return b'{"a":[' * (depth // 2) + b"1" + b"]}" * (depth // 2)

    assert decode_json(nested(200))
    for depth in (202, 1_000_000):
        with pytest.raises(InputError, match=r"200 levels.*EVALDF_MAX_NESTING"):
            decode_json(nested(depth))

    monkeypatch.setenv("EVALDF_MAX_NESTING", "300")
    assert decode_json(nested(300))


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=10,
    )
)
def test_the_forgiving_path_agrees_with_the_standard_library(value):
    assert decode_json(json.dumps([value, float("nan")]).encode()) == [value, None]
