"""A browser the size of a small phone, and what every page must get right on it."""

import shutil
from contextlib import contextmanager

WIDTH, HEIGHT, TAP_PX = 360, 740, 44
QUIET = ["--no-proxy-server", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
LAYOUT_FAULTS = f"""() => {{
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  const box = (each) => (each.closest("label.tick") ?? each).getBoundingClientRect();
  const wide = shown("html, .scroll").filter((each) => each.scrollWidth > each.clientWidth);
  const small = shown("a, button, input, select, summary")
    .filter((each) => Math.round(Math.min(box(each).width, box(each).height)) < {TAP_PX});
  return [...wide, ...small].map((each) => each.outerHTML.slice(0, 100));
}}"""


@contextmanager
def phone(playwright, **options):
    """A page. It fails on any script error, and on any request that would leave this computer."""
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
    try:
        page = browser.new_page(**{"viewport": {"width": WIDTH, "height": HEIGHT}, "has_touch": True} | options)
        page.set_default_timeout(120_000)
        faults = []
        page.on("pageerror", faults.append)
        page.on("request", lambda each: each.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(each.url))
        yield page
        assert not faults
    finally:
        browser.close()
