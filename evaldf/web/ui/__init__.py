"""The web app. Streamlit is loaded only when it is served."""

from evaldf.web.ui.serving import serve

__all__ = ["serve"]
