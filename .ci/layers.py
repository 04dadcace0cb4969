"""Checks the shape of the source: no circle, crowded folder, foreign code or reused struct name."""
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

MAX_SOURCES = 20
LAYERS = ["base", "ndjson", "schema", "engine", "apple", "kdebug", "cli"]


def includes(root: Path) -> dict[Path, list[Path]]:
    """The project's own headers that each file of the product includes."""
    tops = ("common", "kdt-*", "extras")
    files = [path for top in tops for path in root.glob(f"{top}/**/*.[ch]")]
    return {path.relative_to(root): [Path(name) for name in re.findall(
        r'^#include "(.*)"', path.read_text(), re.MULTILINE)] for path in sorted(files)}


def program(path: Path) -> str:
    return path.parts[1] if path.parts[0] == "extras" else path.parts[0]


def crowded(files: dict[Path, list[Path]]) -> list[str]:
    sources = [path.parent for path in files if path.suffix == ".c"]
    return [f"{folder} has {sources.count(folder)} .c files, and {MAX_SOURCES} is the most"
            for folder in sorted(set(sources)) if sources.count(folder) > MAX_SOURCES]


def allowed(path: Path, header: Path) -> bool:
    if program(path) == program(header) == "common":
        layers = path.parts[1], header.parts[1]
        return set(layers) <= set(LAYERS) and LAYERS.index(layers[0]) >= LAYERS.index(layers[1])
    return program(header) in ("common", program(path))


def reused_structs(root: Path, files: dict[Path, list[Path]]) -> list[str]:
    homes = defaultdict(list)
    for path in files:
        for name in re.findall(r"^struct (\w+) \{", (root / path).read_text(), re.MULTILINE):
            homes[name].append(str(path))
    return [f"struct {name} is defined in {' and '.join(paths)}"
            for name, paths in homes.items() if len(paths) > 1]


def circles(files: dict[Path, list[Path]], unit: Callable[[Path], Path]) -> list[str]:
    """Among folders, or files. A main.c may include anything of its program."""
    edges: dict[Path, dict[Path, Path]] = defaultdict(dict)
    for path, headers in files.items():
        for header in headers:
            if path.name != "main.c" and unit(header) != unit(path):
                edges[unit(path)].setdefault(unit(header), path)
    found: list[str] = []
    done: set[Path] = set()

    def visit(trail: list[Path]) -> None:
        for folder in edges.get(trail[-1], {}):
            if folder in trail:
                circle = [*trail[trail.index(folder):], folder]
                found.append("a circle of includes: " + ", ".join(
                    f"{edges[a][b]} uses {b}" for a, b in zip(circle, circle[1:])))
            elif folder not in done:
                visit([*trail, folder])
        done.add(trail[-1])

    for start in sorted(edges):
        if start not in done:
            visit([start])
    return found


def main() -> int:
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1]
    files = includes(root)
    faults = crowded(files) + reused_structs(root, files)
    faults += circles(files, lambda path: path.parent)
    faults += circles(files, lambda path: path.with_suffix(""))
    faults += [
        f"{path} may not include {header}" for path, headers in files.items()
        for header in headers if not allowed(path, header)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
