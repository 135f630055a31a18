"""Where tools are written, proven and repaired."""

from outgrow.workshop.workshop import Built, Workshop

__all__ = ["Built", "Workshop"]
