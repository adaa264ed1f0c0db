"""``python -m parsearch`` is the ``parsearch`` command."""

from parsearch.cli import main

if __name__ == "__main__":
    main(prog_name="parsearch")
