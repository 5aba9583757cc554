"""The ledger's pages, and the track record."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from starlette.responses import Response

from horse_pipeline.app.pages import Form, SiteArgument, page
from horse_pipeline.app.routes.meetings import download
from horse_pipeline.errors import UserError
from horse_pipeline.raceday import bets
from horse_pipeline.raceday.bet_files import add_bets
from horse_pipeline.raceday.journal import Entry
from horse_pipeline.raceday.track_record import bankroll_chart, sections

router = APIRouter()
BETS_ON_A_PAGE = 60


@router.get("/ledger")
def ledger(request: Request, site: SiteArgument, skip: Annotated[int, Query(ge=0, le=10**9)] = 0) -> Response:
    book = site.desk.ledger()
    return page(
        request,
        "ledger.html",
        ledger=book,
        rows=book.bets.reverse().slice(skip, BETS_ON_A_PAGE).to_dicts(),
        older=skip + BETS_ON_A_PAGE if skip + BETS_ON_A_PAGE < book.bets.height else None,
        bankroll_chart=bankroll_chart(book, site.desk.settings().staking.bankroll_hkd),
    )


@router.get("/ledger.csv")
def export(site: SiteArgument) -> Response:
    return download(site.desk.ledger().as_csv(), "ledger.csv")


@router.post("/ledger")
def import_bets(form: Form) -> Response:
    return form.answer(add_bets(form.site.desk, form.document), "/ledger")


@router.get("/bets/{bet_id:path}")
def bet_page(request: Request, site: SiteArgument, bet_id: str) -> Response:
    if (bet := site.desk.bets().get(bet_id)) is None:
        raise HTTPException(404, "The ledger has no such bet.")
    return page(
        request,
        "bet.html",
        bet=site.desk.ledger(bet.date).bets.filter(bet_id=bet_id).row(0, named=True),
        history=[entry for entry in site.desk.journal.of_kind("bet") if entry.details["bet"]["bet_id"] == bet_id],
    )


@router.post("/bets/{bet_id:path}")
def change_bet(form: Form, bet_id: str) -> Response:
    desk = form.site.desk

    def entries() -> list[Entry]:
        bet = desk.bets().get(bet_id)
        if bet and form.text("changed_at") != str(bet.changed_at):
            raise UserError(f"This bet has been changed on another device, to {bet}. Reload the page to see it.")
        values: dict[str, Any] = {"is_void": form.text("void") == "yes"}
        if bet and not form.text("void"):
            race = desk.meeting(bet.date).races.get(bet.race_no)
            is_same = (form.text("pool"), form.text("line")) == (bet.pool, bet.combination)
            values = ({} if is_same else bets.read_line(race, form.text("pool"), form.text("line"))) | {
                "stake_hkd": form.required("stake", "The stake"),
                "odds": form.number("odds", "The odds"),
                "paid_hkd": form.number("paid", "The payout"),
            }
        return bets.corrected(desk.bets(), bet_id, **values)

    return form.save(entries, "/ledger")


@router.get("/record")
def record(request: Request, site: SiteArgument) -> Response:
    return page(request, "record.html", sections=sections(site.desk))
