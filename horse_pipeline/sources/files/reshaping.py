"""Turns other shapes of table (merged cells, a column for each pool, a date in parts) into plain rows."""

import re
from dataclasses import replace

import polars as pl

from horse_pipeline.notation import pools
from horse_pipeline.notation.text import BLANKS, if_any, words
from horse_pipeline.sources.files.findings import ROW, SOURCE
from horse_pipeline.sources.files.headers import matches
from horse_pipeline.sources.files.sheets import Sheet
from horse_pipeline.warehouse.schema import COMBINATION, DATE, HORSE_NO, POOL, RACE_NO, VENUE, Column
from horse_pipeline.warehouse.tables.dividends import DIVIDENDS
from horse_pipeline.warehouse.tables.trials import TRIALS

DIVIDEND = DIVIDENDS.column("dividend_hkd")
PAID_HEADER = re.compile(r"(.+?) ?(\d?) ?(?:(DIVIDEND|DIV|PAYOUT|派彩)|COMBINATION|COMBO|(?:勝出)?組合) ?(\d?)")
RACE_ID_HEADERS = ("race_id", "race_key", "url", "race_url", "source_url", "link")
RACE_IN_ID = (
    r"(?i)(?:^|\D)(?<year>20\d\d)[-/_]?(?<month>[01]\d)[-/_]?(?<day>[0-3]\d)"
    r"(?:\W|_|racecourse)*(?<venue>ST|HV)?(?:\W|_|raceno|race|R)*(?<race_no>[01]?\d)$"
)
HORSE_HEADER = re.compile(r"(?:HORSE|RUNNER|NO|馬號) ?(?:NO|NUMBER)? ?([1-4])")


def with_merged_cells(sheet: Sheet) -> Sheet:
    """A race that is written only on its first row holds for the rows below it, as does a dividend's pool."""
    cells = sheet.cells
    if (race := _name(sheet, RACE_NO)) and _is_merged(cells, race, fewest_empty=0.5):
        spanned = filter(None, (_name(sheet, column) for column in (DATE, VENUE, RACE_NO)))
        cells = cells.with_columns(_text(name).forward_fill().over(SOURCE) for name in spanned)
    if sheet.has(DIVIDEND, COMBINATION) and (pool := _name(sheet, POOL)) and _is_merged(cells, pool, fewest_empty=0):
        cells = cells.with_columns(_text(pool).forward_fill().over(SOURCE, *filter(None, [race])))
    return replace(sheet, cells=cells)


def _name(sheet: Sheet, column: Column) -> str | None:
    return next((str(at) for _, at in matches(sheet.headers, column.spellings)), None)


def _text(name: str) -> pl.Expr:
    return pl.col(name).str.strip_chars().replace("", None)


def _is_merged(cells: pl.DataFrame, name: str, fewest_empty: float) -> bool:
    """Where a value is repeated on the next row, an empty cell is a slip."""
    text = _text(name)
    is_repeated = (text == text.shift()) & (pl.col(SOURCE) == pl.col(SOURCE).shift())
    has_gaps = text.is_null().any() & (text.is_null().mean() >= fewest_empty)
    return bool(cells.select(has_gaps & ~is_repeated.any()).item())


def with_race_written_out(sheet: Sheet) -> Sheet:
    """A date from `year`, `month` and `day`, or the race from an id or address such as `2024-07-14_ST_1`."""
    parts = [sheet.position(name) for name in ("year", "month", "day")]
    if sheet.has(RACE_NO) and not sheet.has(DATE) and None not in parts:
        day = pl.concat_str(map(str, parts), separator="-")
        return sheet.without("year", "month", "day").with_text(date=day)
    if sheet.has(RACE_NO) or sheet.has(TRIALS.column("trial_no")):
        return sheet
    for _, at in matches(sheet.headers, RACE_ID_HEADERS):
        found = sheet.cells[str(at)].str.extract_groups(RACE_IN_ID).struct.unnest()
        if found.height and found["race_no"].null_count() == 0:
            texts = {
                DATE: found.select(pl.concat_str("year", "month", "day", separator="-")).to_series(),
                VENUE: found["venue"],
                RACE_NO: found["race_no"],
            }
            new = {column.name: text for column, text in texts.items() if text.count() and not sheet.has(column)}
            return replace(sheet.with_text(**new), implied=(*sheet.implied, *new))
    return sheet


def _label(header: str) -> str:
    return " ".join(re.sub(r"\(.*|[\W_]", " ", words(header)).split())


def _by_pool(sheet: Sheet, parts: list[tuple[str, pl.Expr, int]], value: str, kept: tuple[Column, ...]) -> Sheet:
    """One row for each filled cell. A part is a pool, its combinations, and the position of its values."""
    names = [name for column in kept if (name := _name(sheet, column))]
    rows = pl.concat(
        sheet.cells.filter(~_text(str(at)).str.to_uppercase().is_in(BLANKS)).select(
            SOURCE,
            ROW,
            *(
                cell.alias(str(to))
                for to, cell in enumerate([*map(pl.col, names), pl.lit(pool), combination, _text(str(at))])
            ),
        )
        for pool, combination, at in parts
    )
    return replace(
        sheet, cells=rows, headers=(*(sheet.headers[int(name)] for name in names), "pool", "combination", value)
    )


def split_dividends(sheet: Sheet) -> list[Sheet]:
    """The sheet, and as a table of their own the dividends in columns such as `win_combination` and `win_dividend`.

    Beside a runner, a Win or Place dividend is for that runner.
    """
    amounts: dict[tuple[str, str], int] = {}
    combinations: dict[tuple[str, str], int] = {}
    for at, header in enumerate(sheet.headers):
        if (found := PAID_HEADER.fullmatch(_label(header))) and not sheet.has(POOL):
            pool, nth = if_any(pools.pool)(found[1] + found[2]), found[4]
            if not pool:
                pool, nth = if_any(pools.pool)(found[1]), found[2] + found[4]
            if pool in pools.POOLS:
                (amounts if found[3] else combinations)[pool, nth] = at
    parts, number = [], _name(sheet, HORSE_NO)
    for (pool, nth), at in amounts.items():
        if (pool, nth) in combinations:
            parts.append((pool, pl.col(str(combinations[pool, nth])), at))
        elif number and pools.POOL_SIZES[pool] == 1 and not nth and _is_only_for_some(sheet.cells[str(at)]):
            parts.append((pool, pl.col(number), at))
    if not (parts and sheet.has(DATE, RACE_NO)):
        return [sheet]
    used = {at for *_, at in parts} | {combinations[key] for key in amounts if key in combinations}
    rest = replace(sheet, headers=tuple("" if at in used else text for at, text in enumerate(sheet.headers)))
    paid = _by_pool(sheet, parts, "dividend", (DATE, RACE_NO))
    paid = paid.where(~paid.text("dividend").str.contains(r"^0[.,0]*$"))
    return [paid] if sum(map(bool, rest.headers)) == len((DATE, RACE_NO)) else [rest, paid]


def _is_only_for_some(amounts: pl.Series) -> bool:
    """A dividend on every runner's row is the race's, and does not say whose it is."""
    return not amounts.fill_null("").str.contains("[1-9]").all()


def as_tickets(sheet: Sheet, kept: tuple[Column, ...]) -> Sheet:
    """Odds with a column for each horse of a ticket, or for each pool, as `pool`, `combination` and `odds`."""
    horses = {found[1]: at for at, text in enumerate(sheet.headers) if (found := HORSE_HEADER.fullmatch(_label(text)))}
    if len(horses) > 1 and not sheet.has(COMBINATION):
        ticket = pl.concat_str((_text(str(horses[nth])) for nth in sorted(horses)), separator=" ", ignore_nulls=True)
        sheet = sheet.without(*(sheet.headers[at] for at in horses.values())).with_text(combination=ticket)
    if sheet.has(POOL) or not (combination := _name(sheet, COMBINATION)):
        return sheet
    parts = [(pool, pl.col(combination), at) for at, text in enumerate(sheet.headers) if (pool := pools.in_title(text))]
    return _by_pool(sheet, parts, "odds", kept) if parts else sheet
