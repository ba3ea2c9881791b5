"""What a crawl has to ask for, given what earlier ones covered."""

import hashlib
import json
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from aspects_db.db import crawl as state
from aspects_db.db.photos import in_chunks, scan_photos
from aspects_db.pipeline.rules.licenses import Admission, admission
from aspects_db.pipeline.sources.flickr.records import SOURCE
from aspects_db.pipeline.sources.flickr.sampling import Cap
from aspects_db.spec import Spec
from aspects_db.workspace import Workspace

log = logging.getLogger(__name__)

# A photo can reach Flickr's search index, or get its tags, a while after its upload date.
OVERLAP = 86_400


def cap_of(spec: Spec) -> Cap:
    return Cap(spec.crawl.max_per_pair, spec.filters.max_per_owner)


def plan_crawl(workspace: Workspace, tags: Sequence[str], url: str, *, full: bool) -> state.Crawl:
    """The unfinished crawl if it was for the same job, or else a new one with its batches."""
    spec, settings = workspace.spec, workspace.spec.crawl
    licenses = sorted(set(settings.licenses))
    service = _digest(url.rstrip("/"), settings.image_size)
    job = _digest(service, tags, licenses, repr(cap_of(spec)), settings.tags_per_query)
    with workspace.database.read() as connection:
        last = state.last_crawl(connection)
        done, total = state.count_batches(connection)
        if last and done < total and last.job == job and (last.full or not full):
            log.info(f"Resuming the last crawl, with {done:,} of its {total:,} batches done.")
            return last
        coverage = state.read_coverage(connection)
        if last and last.service != service and coverage:
            log.warning(
                "FLICKR_API_URL or crawl.image_size has changed since the last crawl, so every "
                "tag is searched afresh. The photos found earlier stay in the workspace."
            )
            coverage = {}
        filled = _tags_at_cap(connection, set(tags) & set(coverage), spec)
    if full:
        coverage = {tag: {} for tag in coverage}
    wanted = [tag for tag in tags if tag not in filled]
    batches = list(_batches(wanted, licenses, coverage, settings.tags_per_query))
    crawl = state.Crawl(service, job, int(time.time()), full, sorted(filled))
    with workspace.database.write() as connection:
        state.begin_crawl(connection, crawl, batches, coverage)
    return crawl


def _batches(
    tags: Sequence[str], licenses: Sequence[int], coverage: state.Coverage, size: int
) -> Iterator[state.Batch]:
    """Tags that lack the same licences since the same date share their queries."""
    groups: dict[tuple[int, tuple[int, ...]], list[str]] = defaultdict(list)
    for tag in tags:
        lacking = defaultdict(list)
        for license in licenses:
            lacking[max(coverage.get(tag, {}).get(license, 0) - OVERLAP, 0)].append(license)
        for since, group in lacking.items():
            groups[since, tuple(group)].append(tag)
    number = 0
    for (since, group_licenses), group_tags in sorted(groups.items()):
        for chunk in in_chunks(group_tags, size):
            number += 1
            yield state.Batch(number, tuple(chunk), group_licenses, since)


def _tags_at_cap(connection: Connection, tags: set[str], spec: Spec) -> set[str]:
    if not tags:
        return set()
    cap = cap_of(spec)
    held: Counter[str] = Counter()
    owners: dict[str, Counter[str]] = defaultdict(Counter)
    for photo in scan_photos(connection):
        if photo.source == SOURCE and admission(photo.license, spec) != Admission.EXCLUDED:
            for tag in tags.intersection(photo.tags.split()):
                held[tag] += cap.counts(photo.owner, owners[tag])
    return {tag for tag, photos in held.items() if photos >= cap.per_pair}


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
