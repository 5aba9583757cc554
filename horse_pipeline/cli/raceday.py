"""The command `predict`."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from horse_pipeline.cli.options import HomeOption, home_at, parse_day
from horse_pipeline.errors import UserError

commands = typer.Typer()


@commands.command()
def predict(
    day: Annotated[date | None, Argument(parser=parse_day, metavar="[DATE]", help="Default: the next meeting.")] = None,
    card: Annotated[Path | None, Option(metavar="FILE", help="A race card. Default: the crawled one.")] = None,
    odds: Annotated[Path | None, Option(metavar="FILE", help="Race, horse number and current odds, or SCR.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the prices here too.")] = None,
    double: Annotated[list[str] | None, Option(metavar="LEGS", help="Price a Double, such as 3:7,4:1.")] = None,
    treble: Annotated[list[str] | None, Option(metavar="LEGS", help="Price a Treble, such as 3:7,4:1,5:2.")] = None,
    stake: Annotated[Literal["flat", "kelly"] | None, Option(help="Size bets even with no proven edge.")] = None,
    pool: Annotated[list[str] | None, Option(metavar="NAME", help="For --stake. Repeatable. Default: WIN.")] = None,
    bankroll: Annotated[float, Option(metavar="HKD", help="Money set aside for betting.")] = 10_000,
    flat_stake: Annotated[int, Option(metavar="HKD", help="A multiple of 10.")] = 10,
    kelly_fraction: Annotated[float, Option(metavar="SHARE", help="Of the full Kelly stake.")] = 0.25,
    race_cap: Annotated[float | None, Option(metavar="HKD", help="Default: 2% of the bankroll.")] = None,
    day_cap: Annotated[float | None, Option(metavar="HKD", help="Default: 10% of the bankroll.")] = None,
    pool_size: Annotated[float | None, Option(metavar="HKD", help="Allow for a bet's own effect on the odds.")] = None,
    rebate: Annotated[bool, Option("--rebate", help="Count the rebate on losing tickets from HK$10,000.")] = False,
    home: HomeOption = None,
) -> None:
    """Price an upcoming meeting.

    Nothing is staked unless the backtest has proven an edge, or --stake asks for it.
    """
    from horse_pipeline.betting.staking import Staking
    from horse_pipeline.raceday.predict import predict as price_meeting
    from horse_pipeline.raceday.terminal import show

    if pool and not stake:
        raise UserError("--pool says where to stake, so it needs --stake. The page prices every pool without it.")
    staking = Staking(
        bankroll_hkd=bankroll,
        flat_hkd=flat_stake,
        kelly_fraction=kelly_fraction,
        race_cap_hkd=race_cap,
        day_cap_hkd=day_cap,
        has_rebate=rebate,
        pool_hkd=pool_size,
    )
    meeting = price_meeting(
        home_at(home),
        day,
        card,
        odds,
        csv,
        stake=stake,
        pools=pool or ["WIN"],
        staking=staking,
        doubles=double or (),
        trebles=treble or (),
    )
    show(meeting)
