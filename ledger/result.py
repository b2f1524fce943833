"""What every verb returns: a frozen struct, which `--json` prints and the text is made from."""

from msgspec import Struct


class Result(Struct, frozen=True, kw_only=True, rename="camel"):
    schema_version: int = 1
    status: str
