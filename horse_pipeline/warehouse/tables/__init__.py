"""One module for each table. Adding a module that declares a `Table` registers it."""

import importlib
import pkgutil

from horse_pipeline.warehouse.schema import Table


def _declared() -> dict[str, Table]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    tables = (value for module in modules for value in vars(module).values() if isinstance(value, Table))
    return {table.name: table for table in sorted(tables, key=lambda table: (table.rank, table.name))}


DECLARED = _declared()
"""Every declared table, by name."""
TABLES = {name: table for name, table in DECLARED.items() if table.role == "history"}
"""The tables of history, which `import` and `crawl` fill."""
