"""The earlier place of TimeZone."""

from hermes_host.declaration.tools import TimeZone

__all__ = ["TimeZone"]
