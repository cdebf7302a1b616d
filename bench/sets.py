"""The evaluation sets in a folder, by the flag that takes them."""

from pathlib import Path


def evaluation_sets(folder: Path) -> dict[str, list[Path]]:
    """Tables are told apart by their header, other sets by their name."""
    tables = sorted(folder.glob("*.tsv"))
    return {
        "--weat": sorted(folder.glob("weat*.json")),
        "--similarity": [path for path in tables if {"word1", "word2", "score"} <= _columns(path)],
        "--analogies": [path for path in tables if {"a", "b", "c", "d"} <= _columns(path)],
        "--professions": sorted(folder.glob("professions.tsv")),
        "--neighbours": sorted(folder.glob("neighbour*.txt")),
    }


def as_flags(sets: dict[str, list[Path]]) -> list[str]:
    return [word for flag, paths in sets.items() for path in paths for word in (flag, str(path))]


def reference_sets(folder: Path) -> dict[str, list[Path]]:
    """The sets behind reference/expected.json."""
    unused = {"weat_caliskan", "neighbour_random_words_inlp_notebook"}
    return {flag: [p for p in paths if p.stem not in unused] for flag, paths in evaluation_sets(folder).items()}


def _columns(path: Path) -> set[str]:
    with path.open(encoding="utf-8-sig") as file:
        return set(file.readline().lower().split())
