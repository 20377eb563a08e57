"""The script that Streamlit runs at every interaction."""

from evaldf.web.ui import app, serving

if __name__ == "__main__":
    app.show_app(serving.served[-1])
