"""Where tools are written, proven and repaired."""

from outgrow.workshop.admission import Built
from outgrow.workshop.workshop import Workshop

__all__ = ["Built", "Workshop"]
