import subprocess
import sys


def test_the_examples_are_what_the_generator_writes(root, tmp_path):
    subprocess.run([sys.executable, "-m", "examples", tmp_path], cwd=root, check=True)

    written = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]

    assert len(written) > 100
    assert [p for p in written if (root / p).read_bytes() != (tmp_path / p).read_bytes()] == []
