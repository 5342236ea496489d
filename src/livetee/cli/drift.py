"""`livetee drift`."""

from pathlib import Path
from typing import Annotated

import typer

from livetee.cli.onboard import open_pipeline_workspace
from livetee.errors import LiveteeError
from livetee.monitoring.feature_log import FeatureLog
from livetee.monitoring.footage_features import measure_footage
from livetee.print_file import find_print_file
from livetee.tee import load
from livetee.utils.paths import expand_path
from livetee.workspace.layout import get_print_model_directory
from livetee.workspace.names import BASE_PRINT


def drift(
    footage: Annotated[
        list[Path] | None,
        typer.Argument(parser=expand_path, help="Photos or clips. By default, the app's feature log."),
    ] = None,
    print_: Annotated[str, typer.Option("--print", help="The name of the print.")] = BASE_PRINT,
    days: Annotated[int, typer.Option(min=0, max=30, help="Days of the log before today.")] = 1,
) -> None:
    """Compare brightness, blur, print size and alignment with the training data. Drift gives status 3."""
    workspace = open_pipeline_workspace()
    from livetee.monitoring.drift import DriftReport
    from livetee.orchestration.drift_reference import load_drift_reference

    if find_print_file(print_, workspace):
        raise LiveteeError(
            f"--print {print_} is a file, which has no training data to compare with; "
            "pass the name of a print from `livetee print add`"
        )
    get_print_model_directory(workspace, print_)
    if footage:
        tee = load(print_)
        observed = [features for path in footage for features in measure_footage(tee, path)]
    else:
        observed = list(FeatureLog(workspace, print_).read_recent(days))
    if not observed:
        raise LiveteeError(
            "no print was found in that footage; check --print"
            if footage
            else f"the app has logged no print within --days {days}; increase it, or pass photos or clips"
        )
    report = DriftReport(load_drift_reference(workspace, print_), observed)
    print(f"{report}\nPlots: {report.write(workspace.get_report_directory('drift', print_))}")
    if report.drifted:
        raise typer.Exit(3)
