"""A day meeting and a night meeting, lived through on a phone."""

import csv
import io
import shutil
from collections import defaultdict
from datetime import timedelta
from itertools import combinations

import httpx
import polars as pl
import pytest

from horse_pipeline.raceday.desk import Desk
from horse_pipeline.sources.simulator import as_card
from horse_pipeline.warehouse.store import add_history
from horse_pipeline_tests.app.phone import LAYOUT_FAULTS, phone
from horse_pipeline_tests.app.server import Server
from horse_pipeline_tests.files import write_card
from horse_pipeline_tests.raceday.support import DAYS, just_before, moment, predictors, season, tempting_board

AFTERNOON, NIGHT = DAYS[-2:]
DEAD_HEAT = {("WIN", "2"): 21.5, ("WIN", "4"): 64.0, ("PLACE", "2"): 13.5, ("PLACE", "4"): 27.0, ("PLACE", "5"): 19.5}
DEAD_HEAT |= {("QUINELLA", "2 4"): 188.0, ("TRIO", "2 4 5"): 612.0}


class Bettor:
    """Keeps a list of its own bets on paper: day, race, pool, ticket and stake."""

    def __init__(self, page, server):
        self.page, self.server, self.paper = page, server, []

    def open(self, path):
        self.page.goto(self.server.url + path)
        assert self.page.evaluate(LAYOUT_FAULTS) == [], path

    def tab(self, name):
        self.page.locator(".tabs").get_by_text(name).tap()
        self.page.locator(".tabs [aria-current]", has_text=name).wait_for()
        assert self.page.evaluate(LAYOUT_FAULTS) == [], name

    def press(self, name, says, taps=1):
        self.page.wait_for_timeout(700)  # two presses closer together count as a double tap
        self.page.get_by_role("button", name=name).first.click(click_count=taps)
        self.page.locator("#toast, .error").filter(has_text=says).wait_for()
        assert self.page.evaluate(LAYOUT_FAULTS) == [], name

    def paste_odds(self, text):
        self.tab("Odds")
        self.page.fill("textarea", text)
        self.press("Price these odds", "Odds of")

    def confirm(self, day, race_no, stake=None):
        form = self.page.locator(".stakes form").first
        if stake:
            form.locator("[name=stake]").fill(str(stake))
        pool, line, amount = (form.locator(f"[name={name}]").input_value() for name in ("pool", "line", "stake"))
        self.press("I placed", f"Placed HK${int(amount):,} on {pool.title()} {line}", taps=2)
        self.paper.append((day, race_no, pool, line, int(amount)))

    def bet(self, day, race_no, pool, line, stake, tickets=None):
        self.tab("Bets")
        self.page.select_option("[name=pool]:visible", pool)
        self.page.fill("[name=line]:visible", line)
        self.page.get_by_label("Whole stake").fill(str(stake))
        self.press("Add to my ledger", f"Placed HK${stake}", taps=2)
        self.paper += [(day, race_no, pool, each, stake / len(tickets or [line])) for each in tickets or [line]]

    def sees(self, words):
        return words in self.page.inner_text("body")


@pytest.mark.slow
def test_a_day_and_a_night_meeting_leave_a_ledger_equal_to_a_sum_from_the_dividends(home, champions, clock, tmp_path):
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    add_history(home, as_card(season(), AFTERNOON), "simulated")
    desk, server = Desk(home), Server(home, predictors())
    clock.time = just_before(desk, 1, AFTERNOON, minutes=3)
    server.set_clock(clock.time)
    board = tempting_board(desk, 1, AFTERNOON)
    with server, sync_playwright() as playwright, phone(playwright) as page:
        me = Bettor(page, server)
        me.open("/settings")
        page.get_by_label("Flat stakes").check()
        page.get_by_label("Quinella", exact=True).check()
        page.get_by_label("Cap for a race").fill("1000")
        me.press("Save the settings", "Settings saved")

        # The afternoon. Odds for part of the field give no stake; the whole board does.
        me.open("/")
        assert page.get_by_role("timer").inner_text()[:2] in ("2:", "1:", "0:", "Du")
        page.get_by_text("Open race 1").tap()
        me.tab("Odds")
        page.get_by_label("Win odds of no. 1", exact=True).fill("4.5")
        me.press("Save the odds", "1 Win")
        assert me.sees("Odds for 1 of") and not page.locator(".stakes").count()
        server.set_clock(just_before(desk, 1, AFTERNOON))
        me.paste_odds(board)
        me.confirm(AFTERNOON, 1)
        me.confirm(AFTERNOON, 1, stake=70)
        winner = season().runners.filter(date=AFTERNOON, race_no=1, place=1)["horse_no"][0]
        me.bet(AFTERNOON, 1, "WIN", str(winner), 120)
        me.bet(AFTERNOON, 1, "PLACE", "1", 30)

        # A new price withdraws the advice, the app is killed, and the bets are still there.
        me.paste_odds("\n".join(f"{no} 99" for no in desk.meeting(AFTERNOON).races[1].numbers))
        assert me.sees("No pool would pay") and not page.locator(".stakes").count()
        server.kill()
        me.page.locator(".field summary").first.tap()
        me.press("Scratch", "did not answer")
        server.start()
        me.open(f"/meetings/{AFTERNOON}/1?tab=bets")
        assert page.locator("a[href^='/bets/']").count() == 4

        # The Club's results arrive. The night's card is the user's own, and has no post times.
        add_history(home, season().where(pl.col("date") == AFTERNOON), "simulated")
        races = season().races.with_columns(venue=pl.lit("HV"), post_time=None, is_night=None, surface=pl.lit("TURF"))
        card = write_card(season().replace(races=races), NIGHT, tmp_path / "card.csv")
        server.set_clock(clock_time := moment(NIGHT, 12))
        me.open("/")
        page.get_by_text("Give a race card").tap()
        page.set_input_files("[type=file]", card)
        me.press("Price this card", "Card of")
        clock.time = clock_time = just_before(desk, 1, NIGHT)
        server.set_clock(clock_time)
        me.open("/race")
        assert me.sees(f"about {clock_time + timedelta(minutes=1):%H:%M}")
        me.bet(NIGHT, 1, "QUINELLA", "2 3", 20)
        me.bet(NIGHT, 1, "WIN", "4", 50)
        me.bet(NIGHT, 1, "PLACE", "6", 40)
        me.bet(NIGHT, 1, "TRIO", "2,3,4,5", 80, [" ".join(each) for each in combinations("2345", 3)])

        me.tab("Runners")
        page.locator("#r1-3 summary").tap()
        me.press("Scratch", "scratched")
        chance = page.inner_text("#r1-2 summary > :nth-child(3)")
        page.locator("#r1-2 summary").tap()
        riding = [runner["jockey"] for runner in desk.meeting(NIGHT).races[1].starters]
        rider = next(
            name
            for name in page.eval_on_selector_all("#riders option", "all => all.map(x => x.value)")
            if name not in riding
        )
        page.locator("#r1-2 [name=jockey]").fill(rider)
        me.press("Change", f"{rider} rides no. 2")
        assert page.inner_text("#r1-2 summary > :nth-child(3)") != chance
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.ariaLabel").startswith(f"Undo: {rider}")
        page.locator("#r1-2").get_by_role("button", name="Scratch").focus()

        # A script on the computer posts a scratching, and the phone shows it without a touch.
        httpx.post(f"{server.url}/api/meetings/{NIGHT}/1/odds", json={"scratched": [7]}, timeout=120, trust_env=False)
        page.locator("#r1-7").wait_for(state="detached")
        assert page.locator("#r1-2 button:focus").inner_text() == "Scratch"

        # One bet was entered wrongly, and another was never placed.
        page.get_by_role("link", name="Win 4").tap()
        page.get_by_label("Whole stake").fill("60")
        me.press("Save the change", "Changed to HK$60")
        page.get_by_role("link", name="Place 6").tap()
        me.press("Void this bet", "Voided")
        me.paper = [bet for bet in me.paper if bet[:4] not in [(NIGHT, 1, "WIN", "4"), (NIGHT, 1, "PLACE", "6")]]
        me.paper.append((NIGHT, 1, "WIN", "4", 60))

        me.open(f"/meetings/{NIGHT}/1?tab=result")
        page.get_by_label("Finishing order").fill("2=4 5 1")
        me.press("Save the result", "Result 2=4 5 1")
        assert me.sees("won, dividend awaited") and me.sees("The day's pattern")
        for (pool, ticket), paid in DEAD_HEAT.items():
            page.locator(f"[name='{pool}:{ticket}']").fill(str(paid))
        me.press("Save the dividends", "7 dividends")

        me.open("/ledger")
        shown = page.inner_text(".tile b")
        with page.expect_download() as download:
            page.get_by_text("Export to CSV").tap()
        rows = list(csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8"))))
        for path in ("/form", "/record", f"/meetings/{AFTERNOON}/1", f"/meetings/{NIGHT}/2?tab=tickets"):
            me.open(path)

    dividends = defaultdict(float, {(NIGHT, 1, *ticket): paid for ticket, paid in DEAD_HEAT.items()})
    dividends |= {row[:4]: row[4] for row in season().dividends.filter(date=AFTERNOON).rows()}
    back = sum(
        stake if bet[0] == NIGHT and "3" in bet[3].split() else stake * dividends[tuple(bet)] / 10
        for *bet, stake in me.paper
    )
    profit = back - sum(bet[-1] for bet in me.paper)
    assert [row["outcome"] for row in rows if not row["profit_hkd"]] == ["void"]
    assert len(rows) == 8
    assert sum(float(row["profit_hkd"] or 0) for row in rows) == pytest.approx(profit)
    assert shown == f"{profit:+,.1f}".replace("-", "\N{MINUS SIGN}")
