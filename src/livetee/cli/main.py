"""The command tree, where errors become a line on the terminal."""

import atexit
import gc
import io
import logging
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from livetee.cli.common import report_failure
from livetee.errors import LiveteeError

PIPELINE_MODULES = (
    "dvc",
    "filelock",
    "httpx",
    "huggingface_hub",
    "matplotlib",
    "mlflow",
    "platformdirs",
    "prefect",
    "psutil",
    "pydantic",
    "ruamel",
    "scipy",
    "timm",
    "torch",
    "uv",
)
EXTRAS = dict.fromkeys(PIPELINE_MODULES, "pipeline") | dict.fromkeys(("pygame", "pyvirtualcam"), "live")

COMMANDS = {  # the module in this package, and its function or group
    "apply": ("apply", "apply"),
    "live": ("live", "live"),
    "mockup": ("mockup", "mockup"),
    "serve": ("serve", "serve"),
    "track": ("track", "track_prints"),
    "init": ("onboard", "init_workspace"),
    "onboard": ("onboard", "onboard_designs"),
    "ui": ("ui", "serve_uis"),
    "schedule": ("schedule", "start_schedule"),
    "nightly": ("schedule", "run_nightly"),
    "refresh": ("schedule", "run_refresh"),
    "drift": ("drift", "drift"),
    "push": ("storage", "push_workspace"),
    "pull": ("storage", "pull_workspace"),
    "remove": ("storage", "remove_entries"),
    "sync": ("sync", "sync_workspace"),
    "clean": ("storage", "clean_workspace"),
    "stage": ("onboard", "execute_stage"),
    "print": ("prints", "app"),
    "models": ("models", "app"),
}


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"livetee {version('livetee')}")
        raise typer.Exit


def _add_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    pass


def create_app(first_argument: str = "") -> typer.Typer:
    """With only the command that `first_argument` names, if it names one, so that no other is imported."""
    app = typer.Typer(
        help="Any print becomes any design.",
        callback=_add_global_options,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in [first_argument] if first_argument in COMMANDS else COMMANDS:
        module_name, attribute = COMMANDS[name]
        command = getattr(import_module(f"livetee.cli.{module_name}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, hidden=name == "stage")(command)
    return app


def _exit_with_error(message: object, status: int = 1) -> None:
    report_failure(message)
    sys.exit(status)


def _configure_final_collection() -> None:
    """Skips the garbage collections at exit, except with Triton, which would then report leaks."""
    if "triton" in sys.modules:
        gc.unfreeze()
    else:
        gc.freeze()


def main() -> None:
    atexit.register(_configure_final_collection)
    # Otherwise a library's log record that cannot be emitted at exit prints a traceback after the error line.
    logging.raiseExceptions = False
    # Oversized images raise an error instead, and invalid tags are skipped.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file name may have characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = sys.argv[1:] or ["--help"]
        sys.exit(create_app(arguments[0])(arguments, standalone_mode=False))
    except (LiveteeError, OSError) as error:
        _exit_with_error(error)
    except typer.TyperException as error:
        _exit_with_error(error.format_message(), error.exit_code)
    except ModuleNotFoundError as error:
        extra = EXTRAS.get(str(error.name).split(".")[0])
        if extra is None:
            raise
        install = f"pip install {'-c constraints.txt ' * (extra == 'pipeline')}'.[{extra}]'"
        _exit_with_error(f"this needs the {extra} extra; in livetee's source directory, run: {install}")
