"""The review site: one screen for each pair, an overview, and the approval."""

from aspects_db.site.server import DEFAULT_PORT, serve_site

__all__ = ["DEFAULT_PORT", "serve_site"]
