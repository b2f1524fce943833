"""An old name, until its importer has moved."""

from typing import Any

Rate = Any
