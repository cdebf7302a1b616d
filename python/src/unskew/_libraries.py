"""Tells the types of pandas, polars and Arrow without importing them: whoever holds one has done that."""

import sys


def is_from(value: object, library: str, *types: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in types))
