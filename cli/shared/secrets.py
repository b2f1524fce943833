"""The question that follows a warning of a secret."""

import os

import click


def go_on_with_secret(_: str) -> bool:
    """Where no person is there to answer, the warning is all."""
    if not (os.isatty(0) and os.isatty(2)):
        return True
    return click.confirm("Create the run with it all the same?", default=False, err=True)
