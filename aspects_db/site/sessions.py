"""Who is signed in, in which browser.

Starlette signs the cookie, which holds only a random id. The session is a file named by that id's
hash. So it outlasts a restart, and removing the file ends it for every copy of the cookie.
"""

import json
import secrets
import time
from contextlib import suppress
from pathlib import Path

from starlette.requests import Request

from aspects_db.pipeline.review.tokens import hash_secret
from aspects_db.workspace import write_atomically

SESSION_SECONDS = 30 * 86400

Proofs = dict[str, str | None]
"""By reviewer, the latest last: the hash of the token that they gave, if they needed one."""


def site_folder(root: Path) -> Path:
    """What the site keeps between runs. Deleting it signs everyone out, and loses nothing."""
    folder = root / ".site"
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (ignore := folder / ".gitignore").exists():
        write_atomically(ignore, b"*\n")
    return folder


class Sessions:
    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, site_folder(root)
        if not (path := self._folder / "secret").exists():
            write_atomically(path, secrets.token_hex().encode())
        self.secret = path.read_text("latin-1")
        for file in self._folder.glob("*.session"):
            with suppress(FileNotFoundError):
                if file.stat().st_mtime < time.time() - SESSION_SECONDS:
                    file.unlink()

    def read(self, request: Request) -> Proofs:
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self._file(request).read_bytes()))
        return {}

    def start(self, request: Request, proofs: Proofs) -> None:
        """Under a new id, so that one learnt before a sign-in is worth nothing after it."""
        self.end(request)
        request.session["id"] = secrets.token_urlsafe()
        site_folder(self._root)
        write_atomically(self._file(request), json.dumps(proofs).encode())

    def end(self, request: Request) -> None:
        self._file(request).unlink(missing_ok=True)
        request.session.clear()

    def _file(self, request: Request) -> Path:
        return self._folder / f"{hash_secret(request.session.get('id', ''))}.session"
