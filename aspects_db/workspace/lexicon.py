"""The expand stage: keep the workspace's lexicon in step with its spec."""

import hashlib
import json
import logging
from importlib import resources

from aspects_db.errors import BadInput
from aspects_db.spec import Spec, clean_tag
from aspects_db.thesaurus.expanding import expand
from aspects_db.thesaurus.lexicon import Lexicon, fingerprint
from aspects_db.workspace import Workspace
from aspects_db.workspace.files import write_atomically
from aspects_db.workspace.folder import SPEC_FILE

SHIPPED_LEXICON = "recommended.lexicon.json"

log = logging.getLogger(__name__)


def current_lexicon(workspace: Workspace) -> Lexicon:
    """The workspace's lexicon, made again first if it is missing, damaged or out of date."""
    path, spec = workspace.lexicon_path, workspace.spec
    stored = _decode(path.read_bytes(), spec) if path.exists() else None
    if stored is not None:
        return stored
    shipped = resources.files("aspects_db.data").joinpath(SHIPPED_LEXICON).read_bytes()
    if lexicon := _decode(shipped, spec):
        lexicon.shipped = True
        log.info("Used the shipped lexicon of `recommended`, so WordNet is not needed.")
    else:
        try:
            lexicon = expand(spec)
        except BadInput as error:
            raise BadInput(f"{workspace.root / SPEC_FILE}: {error}") from None
        _note_idle_seeds(lexicon, spec)
    write_atomically(path, encode(lexicon))
    return lexicon


def encode(lexicon: Lexicon) -> bytes:
    """The lexicon's file. Its checksum tells a damaged or edited one from ours."""
    content = lexicon.model_dump(mode="json") | {"checksum": _checksum(lexicon)}
    return f"{json.dumps(content, indent=1, ensure_ascii=False)}\n".encode()


def _decode(data: bytes, spec: Spec) -> Lexicon | None:
    try:
        lexicon = Lexicon.model_validate_json(data)
        if lexicon.fingerprint != fingerprint(spec):
            return None
        if json.loads(data).get("checksum") == _checksum(lexicon):
            return lexicon
    except ValueError:
        pass
    log.warning(f"lexicon.json was damaged or edited, and is made again from {SPEC_FILE}.")
    return None


def _checksum(lexicon: Lexicon) -> str:
    return hashlib.sha256(lexicon.model_dump_json().encode()).hexdigest()


def _note_idle_seeds(lexicon: Lexicon, spec: Spec) -> None:
    seeds = {word: origin for word, origin in lexicon.origins.items() if origin.relation == "seed"}
    excluded = set(map(clean_tag, spec.thesaurus.exclude))
    if unpaired := [word for word in seeds if clean_tag(word) in excluded]:
        log.info(f"Seeds in thesaurus.exclude stay, but make no pairs: {', '.join(unpaired)}.")
    if spec.thesaurus.rounds and (idle := [word for word in seeds if not seeds[word].senses]):
        log.info(f"Kept as written, with no WordNet sense to grow from: {', '.join(idle)}.")
