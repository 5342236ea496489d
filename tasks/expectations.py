"""Runs a Great Expectations suite over a table and saves its Data Docs."""

import json
import shutil
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from livetee.errors import LiveteeError


def expect_between(column: str, minimum: float | None = None, maximum: float | None = None) -> Any:
    return gx.expectations.ExpectColumnValuesToBeBetween(column=column, min_value=minimum, max_value=maximum)


def run_suite(
    title: str,
    rows: list[dict[str, Any]],
    checks: dict[str, Any],
    directory: Path,
    error_class: type[LiveteeError] = LiveteeError,
) -> None:
    """Writes passed.json in `directory`, or raises `error_class` with the names of the failed checks."""
    docs_directory = directory / "docs"
    shutil.rmtree(docs_directory, ignore_errors=True)
    (directory / "passed.json").unlink(missing_ok=True)
    if not rows:
        raise error_class(f"validation failed for {title}: there is nothing to check")
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
        data_docs_sites={
            "docs": {
                "class_name": "SiteBuilder",
                "show_how_to_buttons": False,
                "store_backend": {
                    "class_name": "TupleFilesystemStoreBackend",
                    "base_directory": str(docs_directory.resolve()),
                },
                "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
            }
        },
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    for name, check in checks.items():
        check.meta, check.notes = {"check": name}, name
    suite = context.suites.add(gx.ExpectationSuite(title.replace(" ", "_"), list(checks.values())))
    table = context.data_sources.add_pandas("livetee").add_dataframe_asset("table")
    definition = gx.ValidationDefinition(
        name="all", data=table.add_batch_definition_whole_dataframe("all"), suite=suite
    )
    # Expectations skip missing values, so these are replaced with one that fails.
    frame = pd.DataFrame(rows).fillna(-1)
    outcome = context.validation_definitions.add(definition).run(batch_parameters={"dataframe": frame})
    context.build_data_docs()

    failed = [result.expectation_config.meta["check"] for result in outcome.results if not result.success]  # type: ignore
    if failed:
        report_path = docs_directory / "index.html"
        raise error_class(f"validation failed for {title}: {'; '.join(sorted(failed))} (see {report_path})")
    (directory / "passed.json").write_text(json.dumps({"rows": len(rows), "checks": list(checks)}, indent=1))
