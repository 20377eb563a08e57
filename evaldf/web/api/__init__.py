"""CogniBench over HTTP. Needs the `web` extra."""

from evaldf.web.api.serving import serve

__all__ = ["serve"]
