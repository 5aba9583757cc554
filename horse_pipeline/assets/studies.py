"""The studies. Each has a job of its own, and two assets that only that job makes.

A study trains dozens of models, so its assets are external ones: "Materialize all" cannot start them.
"""

from collections.abc import Callable

import dagster as dg

from horse_pipeline.files import write_text
from horse_pipeline.home import Home
from horse_pipeline.orchestration.failures import explaining_failures
from horse_pipeline.orchestration.metadata import shown, storable
from horse_pipeline.progress import say
from horse_pipeline.studies.catalogue import STUDIES
from horse_pipeline.studies.grid import Cell, Study


def _partition(cell: Cell, seed: int) -> str:
    return f"{cell.name} seed {seed}"


def _specs(study: Study) -> list[dg.AssetSpec]:
    how = f"Launch the job `study_{study.identifier}`, which trains {len(study.runs)} models."
    cells = dg.AssetSpec(
        f"{study.identifier}_cells",
        description=f"{how} A partition is one model with one seed, and its forecasts of the test races.",
        partitions_def=dg.StaticPartitionsDefinition([_partition(cell, seed) for cell, seed in study.runs]),
        deps=["features"],
        group_name="studies",
        kinds={"pytorch", "mlflow"},
    )
    description = f"{study.title}: the report. {how}"
    return [
        cells,
        dg.AssetSpec(f"{study.identifier}_report", description=description, deps=[cells], group_name="studies"),
    ]


study_specs = [spec for study in STUDIES.values() for spec in _specs(study)]


def study_job(study: Study, update_features: Callable[[Home], None]) -> dg.JobDefinition:
    cells, report = (spec.key for spec in _specs(study))

    @dg.op(name=f"{study.identifier}_trainings", required_resource_keys={"home"}, out=dg.Out(dg.Nothing))
    def trainings(context: dg.OpExecutionContext) -> None:
        from horse_pipeline.studies.results import Results
        from horse_pipeline.studies.running import run_cells

        home, outcomes = context.resources.home.home, {}
        with explaining_failures():
            context.resources.home.hold()
            update_features(home)
            for cell, seed, outcome in run_cells(home, study):
                outcomes[cell.name, seed] = outcome
                facts = {name: outcome.facts[name] for name in ("url", "best_epoch") if outcome.facts}
                context.log_event(
                    dg.AssetMaterialization(cells, cell.label, shown(storable(home, facts)), _partition(cell, seed))
                )
                say(f"{len(outcomes)} of {len(study.runs)}: {cell.label}, seed {seed}")
            page = Results.of(home, study, outcomes).page()
        path = write_text(study.report_path(home), page.html)
        context.log_event(
            dg.AssetMaterialization(report, metadata=shown(storable(home, {"report": path, "findings": page.findings})))
        )

    description = f"{study.title}. It trains {len(study.runs)} models, and goes on from where it stopped."

    @dg.job(name=f"study_{study.identifier}", description=description)
    def job() -> None:
        trainings()

    return job
