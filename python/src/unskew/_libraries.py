"""Tells the types of other libraries without importing them: whoever holds one has done that."""

import sys
from typing import Any


def is_from(value: object, library: str, *types: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name, ()) for name in types))


def without_torch(value: Any) -> Any:
    """A torch tensor as a NumPy array, in f32 if NumPy lacks its type. Anything else comes back as it is."""
    if not is_from(value, "torch", "Tensor"):
        return value
    torch = sys.modules["torch"]
    is_narrow = value.is_floating_point() and value.dtype not in (torch.float16, torch.float64)
    return (value.float() if is_narrow else value).to_dense().numpy(force=True)
