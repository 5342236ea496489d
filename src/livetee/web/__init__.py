"""The web app: a page, an HTTP API and a live view."""
