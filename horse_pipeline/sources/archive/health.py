"""How the crawls of a home are going, kept in one small file so that `predict` and the app can say so."""

import json
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from horse_pipeline.files import write_text
from horse_pipeline.home import Home
from horse_pipeline.seasons import now

STALE_AFTER = timedelta(days=7)


@dataclass(frozen=True)
class CrawlHealth:
    is_crawled: bool = False
    last_success: datetime | None = None
    """When a crawl last reached its end, in Hong Kong time."""
    failure: str = ""
    """Why the latest crawl did not reach its end."""
    problems: dict[str, str] = field(default_factory=dict)
    """Each page that is set aside, and why."""
    recent: list[str] = field(default_factory=list)
    """Those of them that bear on the next meeting: cards, and pages of the last few weeks."""

    @property
    def warning(self) -> str | None:
        """What someone about to bet should know, if anything."""
        since = f"since {self.last_success:%Y-%m-%d %H:%M}" if self.last_success else "yet"
        if self.failure:
            return f"Crawls are failing, and none has finished {since}, so cards and results may be old. {self.failure}"
        if self.last_success and now() - self.last_success > STALE_AFTER:
            return f"No crawl has finished {since}, so cards and results may be old. Run `horse-pipeline crawl`."
        if self.recent:
            return (
                f"The crawl could not read {len(self.recent):,} recent page{'s' * (len(self.recent) > 1)}, such as "
                f"{self.recent[0]}, so cards or results may be incomplete. `horse-pipeline crawl` says why."
            )
        return None

    def save(self, home: Home) -> None:
        write_text(_health_file(home), json.dumps(asdict(self), default=str, indent=2))


def crawl_health(home: Home) -> CrawlHealth:
    is_crawled = (home.pages / "crawl.json").exists()
    try:
        saved = json.loads(_health_file(home).read_bytes())
        last_success = saved["last_success"] and datetime.fromisoformat(saved["last_success"])
        return replace(CrawlHealth(**saved), is_crawled=is_crawled, last_success=last_success)
    except (OSError, ValueError, KeyError, TypeError):
        return CrawlHealth(is_crawled)  # The next crawl writes the file anew.


def _health_file(home: Home) -> Path:
    return home.pages / "health.json"
