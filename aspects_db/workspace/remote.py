"""A folder in object storage, through fsspec."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from aspects_db.errors import AspectsDbError, BadInput
from aspects_db.settings import IMAGES_URL, setting, without_secrets

S3_SETTINGS = {
    "key": "AWS_ACCESS_KEY_ID",
    "secret": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
    "endpoint_url": "AWS_ENDPOINT_URL",
}
_S3_CONFIG = {"max_pool_connections": 64, "retries": {"max_attempts": 3, "mode": "standard"}}


def as_place(text: str) -> Path | str:
    """A URL of object storage as it is, and a folder or a file:// URL as a path."""
    text = text.removeprefix("file://")
    return text.rstrip("/") if "://" in text else Path(text).expanduser()


def stored_at(name: str, settings: Path | None = None) -> Path | str | None:
    """Where ASPECTS_DB_IMAGES_URL puts a folder, if it is set."""
    if not (root := setting(IMAGES_URL, settings)):
        return None
    place = as_place(f"{root.rstrip('/')}/{name}")
    if isinstance(place, Path) and not place.is_absolute():
        raise BadInput(f"{IMAGES_URL} needs a URL such as s3://bucket/name, or an absolute path.")
    return place


class RemoteFolder:
    """A file appears whole or not at all, as object stores promise. Names are relative."""

    def __init__(self, url: str, settings: Path | None = None) -> None:
        import fsspec

        from aspects_db.network import exempt_from_proxy

        self.url = url.rstrip("/")
        self.name, options = without_secrets(self.url), dict[str, Any]()
        if url.startswith(("s3://", "s3a://")):
            options = {
                key: one for key, name in S3_SETTINGS.items() if (one := setting(name, settings))
            }
            if endpoint := options.get("endpoint_url"):
                self.name += f" at {without_secrets(endpoint)}"
                exempt_from_proxy(endpoint)
            options["config_kwargs"] = _S3_CONFIG
        try:
            # Other processes write here too, so a remembered listing would mislead.
            self.files, root = fsspec.url_to_fs(self.url, use_listings_cache=False, **options)
        except (ValueError, ImportError) as error:
            fix = " Install aspects-db with its `s3` extra." if "config_kwargs" in options else ""
            raise BadInput(f"{self.name} cannot be opened: {error}.{fix}") from None
        self.root: str = root.rstrip("/")

    def read(self, name: str) -> bytes:
        with self.explained(missing_is_usual=True):
            return bytes(self.files.cat_file(f"{self.root}/{name}"))

    def write(self, name: str, data: bytes) -> None:
        with self.explained():
            self.files.pipe_file(f"{self.root}/{name}", data)

    def exists(self, name: str) -> bool:
        with self.explained():
            return bool(self.files.exists(f"{self.root}/{name}"))

    def delete(self, name: str = "") -> None:
        """A file, or a folder and all in it."""
        with self.explained(), suppress(FileNotFoundError):
            self.files.rm(f"{self.root}/{name}".rstrip("/"), recursive=True)

    def folders(self) -> list[str]:
        found = []
        with self.explained(), suppress(FileNotFoundError):
            found = self.files.ls(self.root, detail=True)
        return sorted(PurePosixPath(one["name"]).name for one in found if one["type"] != "file")

    def sizes(self, folder: str = "") -> dict[str, int]:
        """Of every file under a folder."""
        with self.explained():
            found = self.files.find(f"{self.root}/{folder}".rstrip("/"), detail=True)
        return {path.removeprefix(f"{self.root}/"): info["size"] for path, info in found.items()}

    @contextmanager
    def explained(self, *, missing_is_usual: bool = False) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each store's library has errors of its own
            if isinstance(error, AspectsDbError):
                raise
            if missing_is_usual and isinstance(error, FileNotFoundError):
                raise
            # Only the system's errors are worded without the address, which may hold a secret.
            why = str(error) if isinstance(error, OSError) else type(error).__name__
            why = why.replace(self.url, self.name)
            raise AspectsDbError(
                f"The store {self.name} failed ({why}). Check its address and keys, and that it "
                "exists and has room, then run the command again. Progress is kept."
            ) from None
