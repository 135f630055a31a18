"""Where tools are written, proven and repaired."""

from outgrow.workshop.workshop import Workshop

__all__ = ["Workshop"]
