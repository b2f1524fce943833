"""What every verb returns: a frozen struct, which `--json` prints and the text is made from.

A result that people read is laid out once, as `blocks`. `terminal` and `html` each draw any list of blocks.
"""

from typing import TYPE_CHECKING

from msgspec import Struct, to_builtins

if TYPE_CHECKING:
    from ledger.result.blocks import Block


class Result(Struct, frozen=True, kw_only=True, rename="camel"):
    schema_version: int = 1
    status: str

    def _blocks(self) -> "list[Block]":
        """Its layout, made from its fields alone. A notebook lists the fields of a result that has none."""
        return []

    def _repr_html_(self) -> str:
        from ledger.result.html import in_notebook  # Only a notebook asks.

        return in_notebook(self._blocks(), to_builtins(self))
