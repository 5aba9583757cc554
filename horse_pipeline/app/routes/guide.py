"""The form guide's pages."""

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import Response

from horse_pipeline.app.pages import AppState, SiteArgument, page
from horse_pipeline.raceday.meeting import chinese_names

router = APIRouter()
LONGEST_SEARCH = 100


@router.get("/form")
def form_guide(request: Request, site: SiteArgument, q: str = "") -> Response:
    guide, text = site.guide, q.strip()[:LONGEST_SEARCH]
    is_overview = bool(site.desk.result_days) and not text
    return page(
        request,
        "guide.html",
        text=text,
        found=guide.search(text) if text else [],
        well_in=guide.well_handicapped() if is_overview else None,
        leaders={role: guide.leaders(role) for role in ("jockey", "trainer")} if is_overview else {},
        people=chinese_names(site.desk),
    )


@router.get("/horses/{horse_id:path}")
def horse(request: Request, site: SiteArgument, horse_id: str) -> Response:
    if (found := site.guide.horse(horse_id)) is None:
        raise HTTPException(404, "This horse has no run, trial or profile on record.")
    return page(request, "horse.html", horse=found, people=chinese_names(site.desk))


@router.get("/jockeys/{name:path}")
def jockey(request: Request, site: SiteArgument, name: str) -> Response:
    return _person(request, site, "jockey", name)


@router.get("/trainers/{name:path}")
def trainer(request: Request, site: SiteArgument, name: str) -> Response:
    return _person(request, site, "trainer", name)


def _person(request: Request, site: AppState, role: str, name: str) -> Response:
    if (found := site.guide.person(role, name)) is None:
        raise HTTPException(404, f"This {role} has no run on record.")
    return page(request, "person.html", person=found, role=role)
