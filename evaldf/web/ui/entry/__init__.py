"""Holds the script alone, since Streamlit puts its folder on the import path."""
