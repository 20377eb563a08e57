"""What decoding has to say about a file that it could still read."""

from typing import TypeAlias

Notes: TypeAlias = list[tuple[int | None, str, str]]
"""Line, severity and message."""
