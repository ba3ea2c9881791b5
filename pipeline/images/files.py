"""Reading the image of a photo that was imported with a file."""

import errno
import os
import stat
from pathlib import Path

from aspects_db.db.downloads import Problem
from aspects_db.pipeline.images.failures import Failure
from aspects_db.pipeline.images.prepare import MAX_BYTES


def read_file(path: Path) -> bytes | Problem | Failure:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device might never end
            return Problem.UNDECODABLE
        return Problem.OVERSIZED if status.st_size > MAX_BYTES else path.read_bytes()
    except FileNotFoundError:
        folder = path.resolve().parent  # a link may lead to another disk
        if _holds_anything(folder):
            return Problem.GONE
        return Failure(str(folder), "the folder is missing or empty")
    except ValueError:  # no file can have this name
        return Problem.GONE
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.ENOTDIR, errno.ELOOP):
            return Problem.GONE
        return Failure(str(path.parent), error.strerror or str(error))


def _holds_anything(folder: Path) -> bool:
    """An unplugged disk leaves no folder, or an empty one where it was mounted."""
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:
        return False
