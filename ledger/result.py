"""What every verb returns: a frozen struct, which `--json` prints and the text is made from."""

from typing import TYPE_CHECKING

from msgspec import Struct, to_builtins

if TYPE_CHECKING:
    from ledger.text.markup import Html


class Result(Struct, frozen=True, kw_only=True, rename="camel"):
    schema_version: int = 1
    status: str

    def _glance(self) -> "Html | None":
        """What a notebook shows in place of the fields, which are then folded away."""
        return None

    def _repr_html_(self) -> str:
        from ledger.text import markup  # Only a notebook asks.

        fields = to_builtins(self)
        del fields["schemaVersion"]
        disclosure = [markup.paragraph(fields.pop(name)) for name in ("disclosure", "provenance") if fields.get(name)]
        cautions = [*(caveat["message"] for caveat in fields.pop("caveats", ())), *fields.pop("warnings", ())]
        details, glance = markup.nested(fields), self._glance()
        body = [glance, markup.folded("All fields", details)] if glance else [details]
        return markup.joined([*disclosure, markup.bullets(cautions), *body])
