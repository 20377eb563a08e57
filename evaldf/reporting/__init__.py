"""Reports and plots. Matplotlib is loaded only when something is drawn."""

from evaldf.reporting.write import write_report

__all__ = ["write_report"]
