"""Scrapy's settings: polite, and with nothing listening or calling out beside the crawl itself."""

import logging
import os

import certifi

from scrapy_project.kinds import LARGEST_PAGE

BOT_NAME = "horse-pipeline"
SPIDER_MODULES = ["scrapy_project.spiders"]
USER_AGENT = "horse-pipeline (open-source racing research; about one request a second)"
LOG_LEVEL = "WARNING"
# These log a traceback, or advise accepting half a page, for faults that the middleware retries and reports itself.
for _logger in ("scrapy.core.downloader.handlers.http11", "scrapy.downloadermiddlewares.robotstxt"):
    logging.getLogger(_logger).addFilter(lambda record: False)
PROGRESS_EVERY_S = 20

ROBOTSTXT_OBEY = True
CONCURRENT_REQUESTS = CONCURRENT_REQUESTS_PER_DOMAIN = 1
DOWNLOAD_DELAY = 1
DOWNLOAD_TIMEOUT = 60
DOWNLOAD_MAXSIZE = LARGEST_PAGE
DOWNLOAD_VERIFY_CERTIFICATES = True
# Twisted asks OpenSSL for the trusted certificates, and finds none on macOS or Windows.
os.environ.setdefault("SSL_CERT_FILE", certifi.where())

# Scrapy's own retries come at once, and only on a bad status. Ours wait, and also retry a wrong page.
DOWNLOADER_MIDDLEWARES = {
    "scrapy_project.middlewares.SameSiteMiddleware": 60,
    "scrapy_project.middlewares.ArchiveMiddleware": 90,
    "scrapy_project.middlewares.PageCheckMiddleware": 540,
    "scrapy_project.middlewares.BackOffMiddleware": 550,
    "scrapy.downloadermiddlewares.retry.RetryMiddleware": None,
    "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None,
}
SCHEDULER_MEMORY_QUEUE = "scrapy.squeues.FifoMemoryQueue"
METAREFRESH_ENABLED = False

TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
COOKIES_ENABLED = False
