"""A workspace: the folder that holds a spec, a database, images and releases."""

from aspects_db.workspace.files import write_atomically
from aspects_db.workspace.folder import Workspace
from aspects_db.workspace.store import ImageStore

__all__ = ["ImageStore", "Workspace", "write_atomically"]
