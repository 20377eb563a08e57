import json

import pytest

import evaldf as ev


@pytest.fixture
def read(tmp_path):
    """Read a table: CSV with ` / ` between its lines, or any other value as JSON."""

    def read_table(table, *, in_folder=False, **options):
        is_text = isinstance(table, str)
        path = tmp_path / ("mine.csv" if is_text else "mine.json")
        path.write_text(table.replace(" / ", "\n") + "\n" if is_text else json.dumps(table))
        return ev.read(tmp_path if in_folder else path, **options)

    return read_table
