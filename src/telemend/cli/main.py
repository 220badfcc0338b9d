"""The `telemend` program: its commands, and how it ends.

Commands import what they need when they run, so that `--help` is quick.
"""

import signal
import sys
import warnings
from typing import Annotated

import typer

from telemend import __version__
from telemend.cli import demo, evaluate, fuse, inspection, jobs, terminal, vectors, watch
from telemend.cli.options import expanded
from telemend.support import progress
from telemend.support.errors import InputError, TelemendWarning

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    inspection.inspect,
    vectors.vectors,
    fuse.fuse,
    jobs.detect,
    jobs.fill,
    jobs.synth,
    jobs.embed,
    jobs.fit,
    watch.watch,
):
    app.command()(expanded(command))
evaluations = typer.Typer(no_args_is_help=True, help="Measure how well a job goes on your own data.")
for evaluation in (evaluate.detect, evaluate.fill, evaluate.synth):
    evaluations.command()(expanded(evaluation))
app.add_typer(evaluations, name="evaluate")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"telemend {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Detect anomalies, fill lost data and synthesize scarce data in system telemetry."""


def main(arguments: list[str] | None = None) -> None:
    # Ending by an exception, as Ctrl-C does, lets a file that is being written be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    token = progress.display.set(terminal.Bars().track if terminal.errors.is_terminal else None)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", TelemendWarning)
            warnings.showwarning = lambda message, *_: terminal.say(f"warning: {message}", "yellow")
            app(arguments, prog_name="telemend")
    except (InputError, OSError) as error:
        terminal.say(f"error: {error}", "red")
        sys.exit(2)
    finally:
        progress.display.reset(token)
