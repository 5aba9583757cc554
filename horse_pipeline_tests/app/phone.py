"""A browser the size of a small phone, and what every page must get right on it."""

import shutil
from contextlib import contextmanager

WIDTH, HEIGHT, TAP_PX = 360, 740, 44
LAYOUT_FAULTS = f"""() => {{
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  const name = (each) => each.outerHTML.slice(0, 100), box = (each) => (each.closest("label.tick") ?? each).getBoundingClientRect();
  return [
    ...shown("html, .scroll").filter((each) => each.scrollWidth > each.clientWidth).map((each) => "too wide: " + name(each)),
    ...shown("a, button, input, select, summary").filter((each) => Math.min(box(each).width, box(each).height) < {TAP_PX} - 0.5)
      .map((each) => "too small: " + name(each)),
  ];
}}"""


@contextmanager
def phone(playwright, **options):
    """A page. It fails on any script error, and on any request that would leave this computer."""
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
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
