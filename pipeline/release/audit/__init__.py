"""Looking for leaks in a release. It reads the manifest alone, and is quick enough for the card."""

from aspects_db.pipeline.release.audit.auditing import Audit, audit, audit_release

__all__ = ["Audit", "audit", "audit_release"]
