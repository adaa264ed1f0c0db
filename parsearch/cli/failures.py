"""Turn what goes wrong into one message and an exit code."""

import os
import sys
from typing import Any

import click

from parsearch.tables.errors import InputError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


class RunError(Exception):
    """The input was accepted, but the work could not be done."""


class Commands(click.Group):
    """Shows a traceback only for a fault in parsearch itself, or when PARSEARCH_DEBUG is set."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left.
        except (InputError, RunError, OSError, MemoryError) as error:
            if os.environ.get("PARSEARCH_DEBUG"):
                raise
            from parsearch.report.text import visible

            message = str(error) or "There is not enough memory."
            if isinstance(error, OSError) and error.filename:
                message = f"{error.strerror}: {error.filename}"
            click.echo("Error: " + "\n".join(map(visible, message.split("\n"))), err=True)
            sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
