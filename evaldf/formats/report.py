"""What marks a folder as a report, for its writer and for the reader that passes over it."""

from typing import Final

FORMAT: Final = "evaldf-report"
VERSION: Final = 1
SUMMARY: Final = "summary.json"
