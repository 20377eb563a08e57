"""Readers turn the files that evaluations leave into frames. These names are for writing one."""

from evaldf.readers.base import Options, Reader, Source, Tables
from evaldf.readers.file import File

__all__ = ["File", "Options", "Reader", "Source", "Tables"]
