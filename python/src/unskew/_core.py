"""The compiled part, `unskew-core`, which a client of a cluster may be without."""

from importlib.util import find_spec


def is_installed() -> bool:
    return find_spec("unskew_core") is not None


def require(feature: str) -> None:
    """Says what to install. Call it before importing `unskew_core`."""
    if not is_installed():
        raise ModuleNotFoundError(
            f"{feature} needs the compiled package unskew-core: install its wheel, "
            "or run `pip install ./python/core` in a checkout of unskew, which needs Rust",
            name="unskew_core",
        )


def setting_names() -> list[str]:
    """The settings that any method declares."""
    if not is_installed():
        return []
    from unskew_core import _native

    return _native.SETTINGS
