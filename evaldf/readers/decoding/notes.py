"""What decoding has to say about a file that it could still read."""

from typing import Literal, TypeAlias

Notes: TypeAlias = list[tuple[int | None, Literal["error", "warning", "info"], str]]
"""Line, severity and message."""
