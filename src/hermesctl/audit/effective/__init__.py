"""The effective state: the agent as Hermes builds it, against the same built from the declaration alone.

Each module here but `facet` has a FACET, and is found by its file.
"""

from importlib import import_module
from pkgutil import iter_modules

from hermesctl.audit.effective.facet import Facet

FACETS: tuple[Facet, ...] = tuple(
    import_module(f"{__name__}.{each.name}").FACET for each in iter_modules(__path__) if each.name != "facet"
)
