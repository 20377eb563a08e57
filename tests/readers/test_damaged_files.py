"""No damage to a file of any format makes reading hang, or raise anything but our own error."""

import faulthandler
import gzip
import json
import os
import random
import shutil
from pathlib import Path

import polars as pl
import pytest

import evaldf as ev
from evaldf.frames import KEY, SCHEMAS
from evaldf.reporting.export import export_frames

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "tests" / "readers" / "samples"
FOLDERS = {
    **{f"sample-{path.name}": path for path in SAMPLES.iterdir() if path.is_dir()},
    **{f"logs-{path.name}": path for path in (ROOT / "logs").iterdir() if path.is_dir()},
}
MADE = ["xlsx", "parquet", "gzip", "records", "export-json", "export-xlsx"]
ROUNDS = int(os.environ.get("EVALDF_DAMAGE_ROUNDS", "12"))
OTHER_VALUES = [None, True, -1, 10**30, 1e308, float("nan"), "", "x", "\ud83d", [], [[]], {}]
OTHER_VALUES += [[None, 1, "x"], {"a": {"b": []}}]
HANG_SECONDS = 600


def truncate(content, rng):
    return content[: rng.randrange(len(content))]


def flip_bytes(content, rng):
    damaged = bytearray(content)
    for _ in range(rng.choice([1, 3, 20])):
        damaged[rng.randrange(len(damaged))] = rng.choice([rng.randrange(256), *b'",\n{]0'])
    return bytes(damaged)


def repeat_or_cut_a_span(content, rng):
    start, end = sorted(rng.randrange(len(content)) for _ in range(2))
    return content[:start] + content[start:end] * rng.choice([0, 2]) + content[end:]


def swap_values(content, rng):
    """Put values of other types into JSON. Other content has its bytes flipped."""
    for pieces in ([content], content.splitlines()):
        try:
            documents = [json.loads(piece) for piece in pieces]
        except ValueError:
            continue
        for _ in range(rng.choice([1, 2, 8])):
            holder, key = documents, rng.randrange(len(documents))
            while isinstance(inner := holder[key], list | dict) and inner and rng.random() < 0.9:
                holder, key = (
                    inner,
                    rng.choice(list(inner if isinstance(inner, dict) else range(len(inner)))),
                )
            holder[key] = json.loads(json.dumps(rng.choice(OTHER_VALUES)))
        return "\n".join(map(json.dumps, documents)).encode()
    return flip_bytes(content, rng)


def make(kind, folder):
    if kind in FOLDERS:
        shutil.copytree(FOLDERS[kind], folder)
        return
    folder.mkdir()
    table = SAMPLES / "table" / "synthetic_long.csv"
    frame = pl.read_csv(table)
    if kind == "xlsx":
        frame.write_excel(folder / "a.xlsx")
    elif kind == "parquet":
        frame.write_parquet(folder / "a.parquet")
    elif kind == "gzip":
        (folder / "a.csv.gz").write_bytes(gzip.compress(table.read_bytes(), mtime=0))
    elif kind == "records":
        frame.write_ndjson(folder / "long.jsonl")
        for name in ("wide", "battles"):
            pl.read_csv(table.with_stem(f"synthetic_{name}")).write_json(folder / f"{name}.json")
    else:
        export_frames(ev.read(table.parent), folder, kind.removeprefix("export-"))


@pytest.fixture(autouse=True)
def _end_a_hang():
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("damage", [truncate, flip_bytes, repeat_or_cut_a_span, swap_values])
@pytest.mark.parametrize("kind", [*sorted(FOLDERS), *MADE])
def test_damage_gives_sound_frames_or_our_own_error(tmp_path, kind, damage):
    make(kind, folder := tmp_path / "files")
    files = sorted(p for p in folder.rglob("*") if p.is_file() and p.stat().st_size)
    for seed in range(ROUNDS):
        rng = random.Random(f"{kind} {damage.__name__} {seed}")
        path = rng.choice(files)
        whole = path.read_bytes()
        path.write_bytes(damage(whole, rng))
        check(path.parent, f"seed {seed}, {path.name}")
        path.write_bytes(whole)


def check(folder, case):
    try:
        evals = ev.read(folder)
        frames = {name: evals[name] for name in SCHEMAS}
    except ev.EvaldfError:
        return
    for name, schema in SCHEMAS.items():
        assert list(frames[name].schema.items())[: len(schema)] == list(schema.items()), case
    assert not frames["outcomes"].select(KEY).is_duplicated().any(), case
    assert frames["comparisons"]["score_a"].is_between(0, 1).all(), case
