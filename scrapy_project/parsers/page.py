"""Any page, believed only if it is the one that was asked for."""

from scrapy_project.errors import AnotherPage
from scrapy_project.pages import Page
from scrapy_project.parsers.calendar import parse_calendar
from scrapy_project.parsers.card import parse_card
from scrapy_project.parsers.content import Content
from scrapy_project.parsers.horse import parse_horse
from scrapy_project.parsers.result import parse_result
from scrapy_project.parsers.sectional import parse_sectional
from scrapy_project.parsers.weather import parse_weather

PARSERS = {"calendar": parse_calendar, "result": parse_result, "sectional": parse_sectional, "card": parse_card}


def parse_page(asked: Page, body: bytes) -> Content:
    if asked.is_weather:
        return parse_weather(body, asked)
    if asked.kind != "result" and b'"localResults commContent' in body:
        raise AnotherPage("the site shows a results page instead")
    content = parse_horse(body, asked.key) if asked.kind == "horse" else PARSERS[asked.kind](body)
    if content.page != asked:
        raise AnotherPage(f"the site shows {content.page} instead")
    return content
