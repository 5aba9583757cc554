"""Crawled and saved pages, turned into tables."""
