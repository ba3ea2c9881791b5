"""One batch of tags: a shared walk for the ordinary ones, and a sample of the very common."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from aspects_db.db.photos import Photo
from aspects_db.pipeline.sources.flickr.results import Results
from aspects_db.pipeline.sources.flickr.sampling import Cap, Periods, Unsearched
from aspects_db.pipeline.sources.flickr.search import Page, Query
from aspects_db.pipeline.sources.flickr.walking import Step, Walker

# Sampling costs a call for each period, so a smaller surplus is cheaper to fetch and discard.
_SURPLUS_WORTH_SKIPPING = 8000


class BatchSearch:
    def __init__(self, query: Query, results: Results, walker: Walker, cap: Cap, now: int) -> None:
        self._query, self._results, self._walker, self._cap = query, results, walker, cap
        self._periods = Periods(query.start, now)
        self._unsearched = {tag: Unsearched(self._periods) for tag in query.tags}
        self._given: set[str] = set()
        self._turns: Counter[tuple[str, int]] = Counter()
        self.capped: set[str] = set()  # once `steps` has ended: the tags with photos left over

    def steps(self) -> Iterator[list[Photo]]:
        """After each step, the photos that are now certain to be kept. Each comes once."""
        tags, end = list(self._query.tags), self._query.end
        common: list[str] = []
        while tags and end >= self._query.start:
            query, step = self._step(tags, end)
            yield self._once(self._certain(query.between(step.start, end)))
            end = step.start - 1
            common += self._too_common(tags, step.page)
            tags = [tag for tag in tags if tag not in common]
        while wanting := self._wanting(common):
            period = max(max(periods) for periods in wanting.values())
            common = list(wanting)
            ends = {t: self._unsearched[t].ends[period] for t in common if period in wanting[t]}
            self._step(list(ends), max(ends.values()))
            yield []
        for tag, unsearched in self._unsearched.items():
            kept = self._cap.sample(self._results.by_tag[tag], unsearched).photos
            if unsearched.ends or len(kept) < len(self._results.by_tag[tag]):
                self.capped.add(tag)
            if photos := self._once(kept):
                yield photos

    def _step(self, tags: Sequence[str], end: int) -> tuple[Query, Step]:
        query = replace(self._query, tags=tuple(tags), end=end)
        step = self._walker.step(query)
        for tag in tags:
            self._unsearched[tag].remove(step.start, end)
        return query, step

    def _certain(self, searched: Query) -> Iterator[Photo]:
        """Photos whose turn comes before the cap even if every period has as many."""
        sure_turns = self._cap.per_pair // len(self._periods.newest_first)
        for photo in self._results.matching(searched):
            for tag in photo.tags.intersection(searched.tags):
                place = tag, self._periods.of(photo)
                self._turns[place] += 1
                if self._turns[place] <= sure_turns:
                    yield photo

    def _too_common(self, tags: Sequence[str], page: Page) -> list[str]:
        """The tags to sample instead. An estimate will do: it changes the cost, not the photos."""
        surplus = {}
        for tag in tags:
            shown = sum(tag in photo.tags for photo in page.photos)
            to_come = shown * (page.total / max(len(page.photos), 1) - 1)
            room = max(self._cap.per_pair - len(self._results.by_tag[tag]), 0)
            if to_come > room:
                surplus[tag] = to_come - room
        return list(surplus) if sum(surplus.values()) > _SURPLUS_WORTH_SKIPPING else []

    def _wanting(self, tags: Sequence[str]) -> dict[str, set[int]]:
        samples = {t: self._cap.sample(self._results.by_tag[t], self._unsearched[t]) for t in tags}
        return {tag: sample.wanting for tag, sample in samples.items() if sample.wanting}

    def _once(self, photos: Iterable[Photo]) -> list[Photo]:
        fresh = {photo.photo_id: photo for photo in photos if photo.photo_id not in self._given}
        self._given.update(fresh)
        return list(fresh.values())
