"""A bet line as a bettor writes it: one ticket, a box, bankers with legs, or a choice of horses for each place."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import combinations as sets
from itertools import permutations, product

from horse_pipeline.betting.pools import Pool, pool_named
from horse_pipeline.errors import UserError

LONGEST_LINE = 500
EXAMPLES = (
    "3-7-9 is one ticket, 1,2,3,4 a box, 1>2,3,4 a banker with its legs, and 1,2/1,2,3/F the horses for each place"
)


def combinations(pool_name: str, text: str, field: Sequence[int]) -> list[str]:
    """The line's tickets, spelt as in the table `dividends`. `field` has the numbers of the horses still running."""
    return [" ".join(map(str, ticket)) for ticket in line_tickets(pool_named(pool_name), text, field)]


def line_tickets(pool: Pool, text: str, field: Sequence[int]) -> list[tuple[int, ...]]:
    """The horse numbers of each ticket of a line. F stands for the whole field."""
    line = unicodedata.normalize("NFKC", text).upper().replace("\N{EN DASH}", "-").strip()
    if len(line) > LONGEST_LINE or not re.fullmatch(r"[0-9F\s,+/>-]+", line) or line.count(">") > 1:
        raise UserError(f"{text[:40]!r} is not a bet line. For example, {EXAMPLES}.")
    found = {ticket if pool.is_ordered else tuple(sorted(ticket)) for ticket in _expand(pool, line, field)}
    if tickets := sorted(ticket for ticket in found if len(set(ticket)) == pool.picks):
        return tickets
    raise _wrong_size(pool, line)


def _expand(pool: Pool, line: str, field: Sequence[int]) -> Iterable[tuple[int, ...]]:
    choose = permutations if pool.is_ordered else sets
    if ">" in line:
        bankers, legs = (_horses(part, field) for part in line.split(">"))
        if not 0 < len(bankers) < pool.picks:
            raise UserError(
                f"A {pool.name} line takes {f'1 to {pool.picks - 1}' if pool.picks > 1 else 'no'} bankers, and "
                f"{line} has {len(bankers)}."
            )
        return ((*bankers, *rest) for rest in choose(legs, pool.picks - len(bankers)))
    is_box = re.search("[,+F]", line) and not re.search("[/-]", line)
    if is_box or (pool.picks == 1 and "/" not in line and "-" not in line):
        return choose(_horses(line, field), pool.picks)
    places = re.split("[/-]", line) if re.search("[/-]", line) else line.split()
    if len(places) != pool.picks:
        raise _wrong_size(pool, line)
    return product(*(_horses(place, field) for place in places))


def _horses(text: str, field: Sequence[int]) -> list[int]:
    horses = [horse for word in re.findall("F|[0-9]+", text) for horse in (field if word == "F" else [int(word)])]
    if absent := [horse for horse in horses if horse not in field]:
        raise UserError(f"No. {absent[0]} is not running in this race. Its field is {', '.join(map(str, field))}.")
    return list(dict.fromkeys(horses))


def _wrong_size(pool: Pool, line: str) -> UserError:
    horses = f"{pool.picks} different horses" if pool.picks > 1 else "one horse"
    return UserError(f"A {pool.name} ticket names {horses}, which {line} does not. For example, {EXAMPLES}.")
