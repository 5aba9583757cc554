"""One name for each jockey and trainer, however sources spell it and in whichever language, in whatever order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from horse_pipeline.notation.people import has_given_name, initials_and_surname, spelling_key
from horse_pipeline.notation.text import CHINESE, is_chinese
from horse_pipeline.warehouse.history import History
from horse_pipeline.warehouse.rows import cleared, overlay
from horse_pipeline.warehouse.schema import Table
from horse_pipeline.warehouse.tables import TABLES
from horse_pipeline.warehouse.tables.people import PEOPLE, ROLES

SURE = 2
"""The votes that pair two names. A run whose result both sources give is worth two; a card's rider may be replaced."""
MAJORITY = 2 / 3
REGULAR_RUNS = 30

Votes = Counter[tuple[str, str]]


def with_one_name_each(old: History, new: History) -> tuple[History, History]:
    """Both histories, with every person under one name, and with the other names that were learnt in `new.people`."""
    for role in ROLES:
        given = names_in(new, role)
        if not given and new.people.is_empty():
            continue
        counts = names_in(old, role) + given
        aliases = aliases_in(old, role) | aliases_in(new, role)
        usual = _usual_spellings(counts + Counter(aliases.values()))
        known = _followed(counts, aliases, usual)
        shared = (votes(table, old.tables[table.name], new.tables[table.name], role) for table in tables_with(role))
        aliases |= paired(sum(shared, Counter()), aliases, known)
        aliases |= _written_out(set(_followed(counts, aliases, usual).values()), counts, given)
        names = _followed([*counts, *aliases], aliases, usual)

        rows = [{"role": role, "alias": alias, "name": names[alias]} for alias in aliases if alias != names[alias]]
        old = _renamed(old, role, names)
        new = _without_second_names(old, _renamed(new, role, names), role)
        new = new.replace(people=overlay(PEOPLE, new.people, PEOPLE.conform(rows)))
    return old, new


def tables_with(role: str) -> list[Table]:
    return [table for table in TABLES.values() if role in table.schema]


def names_in(history: History, role: str) -> Counter[str]:
    """How often each name stands in the history."""
    names = pl.concat(history.tables[table.name][role] for table in tables_with(role))
    return Counter(dict(names.drop_nulls().value_counts().rows()))


def aliases_in(history: History, role: str) -> dict[str, str]:
    return dict(history.people.filter(role=role).select("alias", "name").drop_nulls().rows())


def votes(table: Table, one: pl.DataFrame, other: pl.DataFrame, role: str) -> Votes:
    """The pairs of different names that two sources give for the same runs."""
    is_certain = pl.col("status").is_not_null() if role == "jockey" and "status" in one else pl.lit(True)
    one, other = (rows.select(*table.key, role, is_certain=is_certain) for rows in (one, other))
    pairs = one.join(other, on=table.key).filter(pl.col(role) != pl.col(f"{role}_right"))
    weights = pl.when("is_certain", "is_certain_right").then(SURE).otherwise(1)
    counted = pairs.group_by(role, f"{role}_right").agg(weights.sum())
    return Counter({(first, second): weight for first, second, weight in counted.rows()})


def paired(cast: Votes, aliases: Mapping[str, str], known: Mapping[str, str]) -> dict[str, str]:
    """The aliases that the votes prove. `known` gives the name that each already stands for."""
    pairs: Votes = Counter()
    for names, weight in cast.items():
        first, second = (known.get(name, name) for name in names)
        if pair := _alias_and_name(first, second):
            pairs[pair] += weight
    totals: Counter[str] = Counter()
    for (alias, _), weight in pairs.items():
        totals[alias] += weight
    translated = {name for alias, name in aliases.items() if is_chinese(alias)}

    def needed(alias: str, name: str) -> int:
        """One run may be a corrected rider. It is enough only for a person's first Chinese name."""
        rivals = (pairs[other] > pairs[alias, name] for other in pairs if other[1] == name)
        return SURE if is_chinese(alias) and name not in translated and not any(rivals) else 2 * SURE

    return {
        alias: name
        for (alias, name), weight in sorted(pairs.items())
        if weight > MAJORITY * totals[alias] and weight >= needed(alias, name)
    }


def _alias_and_name(first: str, second: str) -> tuple[str, str] | None:
    """Which of two names would be the other's alias, if they can be one person's."""
    if is_chinese(first) != is_chinese(second):
        return (first, second) if is_chinese(first) else (second, first)
    (initials, surname), (other_initials, other_surname) = map(initials_and_surname, (first, second))
    if is_chinese(first) or surname != other_surname or spelling_key(first) == spelling_key(second):
        return None
    if has_given_name(first) != has_given_name(second):
        return (first, second) if has_given_name(first) else (second, first)
    if initials != other_initials and other_initials.startswith(initials):
        return first, second
    return (second, first) if initials != other_initials and initials.startswith(other_initials) else None


def by_initials(names: Iterable[str]) -> dict[str, str]:
    """`Zac Purton` is `Z Purton`, if nobody else has that initial and surname."""
    groups = defaultdict(list)
    for name in names:
        groups[initials_and_surname(name)].append(name)
    pairs = (sorted(group, key=has_given_name) for group in groups.values() if len(group) == 2)
    return {long: short for short, long in pairs if has_given_name(long) and not has_given_name(short)}


def _written_out(names: set[str], counts: Counter[str], given: Counter[str]) -> dict[str, str]:
    """The names that `by_initials` pairs, less those that the Club itself may have written out to tell two apart.

    It does so only for visitors, such as Rod Collet beside R Collet.
    """
    is_habit = any(sum(map(has_given_name, side)) > len(side) / 5 for side in (given, counts - given))
    return {long: short for long, short in by_initials(names).items() if is_habit or counts[short] >= REGULAR_RUNS}


def _usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """By `spelling_key`: the commonest spelling, of those in mixed case and with the Club's spaced initials."""

    def demerit(name: str) -> tuple[bool, bool, int, str]:
        return name.isupper() or name.islower(), name[1:2] != " " or "." in name, -counts[name], name

    return {spelling_key(name): name for name in sorted(counts, key=demerit, reverse=True)}


def _followed(names: Iterable[str], aliases: Mapping[str, str], usual: Mapping[str, str]) -> dict[str, str]:
    """Each name's person, through any chain of aliases."""
    targets = {spelling_key(alias): name for alias, name in aliases.items()}

    def chain(name: str) -> Iterator[str]:
        seen = set()
        while (key := spelling_key(name)) not in seen:
            seen.add(key)
            yield usual.get(key, name)
            name = targets.get(key, name)

    return {name: [*chain(name)][-1] for name in names}


def _renamed(history: History, role: str, names: Mapping[str, str]) -> History:
    changes = {name: usual for name, usual in names.items() if name != usual}
    tables = {table.name: history.tables[table.name] for table in tables_with(role)}
    return history.replace(
        **{name: rows.with_columns(pl.col(role).replace(changes)) for name, rows in tables.items() if changes}
    )


def _without_second_names(old: History, new: History, role: str) -> History:
    """`new`, less the Chinese names that could not be paired and would replace the English name of a past run."""
    for table in tables_with(role):
        rows, stored = new.tables[table.name], old.tables[table.name]
        if (chinese := rows.filter(pl.col(role).str.contains(CHINESE))).height:
            is_past = pl.col("status").is_not_null() if "status" in stored else pl.lit(True)
            english = stored.filter(is_past, ~pl.col(role).str.contains(CHINESE))
            replaced = chinese.join(english, on=table.key, how="semi")
            new = new.replace(**{table.name: cleared(rows, [role], replaced, table.key)})
    return new
