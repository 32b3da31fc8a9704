"""Specialists: design one from a description, refine it with critics, and route work to it."""

from regraft.studio.coded import BaseSpecialist, Context

__all__ = ["BaseSpecialist", "Context"]
