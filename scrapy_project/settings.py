"""Scrapy's settings: polite, and with nothing listening or calling out beside the crawl itself."""

import logging
import os

import certifi

from scrapy_project.pages import LARGEST_PAGE

BOT_NAME = "horse-pipeline"
SPIDER_MODULES = ["scrapy_project.spiders"]
USER_AGENT = "horse-pipeline (open-source racing research; about one request a second)"
LOG_LEVEL = "WARNING"
# Its warning advises accepting a half-sent page. Such a page is asked for again.
logging.getLogger("scrapy.core.downloader.handlers.http11").setLevel(logging.ERROR)
PROGRESS_EVERY_S = 20

ROBOTSTXT_OBEY = True
CONCURRENT_REQUESTS_PER_DOMAIN = 1
DOWNLOAD_DELAY = 1
DOWNLOAD_TIMEOUT = 60
DOWNLOAD_MAXSIZE = LARGEST_PAGE
DOWNLOAD_VERIFY_CERTIFICATES = True
# Twisted asks OpenSSL for the trusted certificates, and finds none on macOS or Windows.
os.environ.setdefault("SSL_CERT_FILE", certifi.where())

# Scrapy retries at once, and only on a bad status. ArchivingSpider waits, and also retries a wrong page.
RETRY_ENABLED = False
METAREFRESH_ENABLED = False

TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
COOKIES_ENABLED = False
