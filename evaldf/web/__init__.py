"""The HTTP API and the web app. Both need the `web` extra."""
