"""The ``parsearch`` command."""

from parsearch.cli.commands import main

__all__ = ["main"]
