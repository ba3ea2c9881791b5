"""Flickr as a source of photo records."""

from aspects_db.pipeline.sources.flickr.crawling import CrawlReport, crawl

__all__ = ["CrawlReport", "crawl"]
