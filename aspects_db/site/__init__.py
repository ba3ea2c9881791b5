"""The review site: one screen for each pair, an overview, and the approval."""

from aspects_db.site.server import serve_site

__all__ = ["serve_site"]
