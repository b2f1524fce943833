"""The question that follows a warning of a secret, and the option that answers it."""

import os

import click


def go_on_with_secret(_: str) -> bool:
    """Where no person is there to answer, the answer is no."""
    at_terminal = os.isatty(0) and os.isatty(2)
    return at_terminal and click.confirm("Create the run with it all the same?", default=False, err=True)


allow_secret_option = click.option(
    "--allow-secret",
    "confirm_secret",
    is_flag=True,
    callback=lambda _, __, allowed: (lambda _: True) if allowed else go_on_with_secret,
    help="Go on though an input looks as if it holds a secret, or ids that tell who someone is.",
)
