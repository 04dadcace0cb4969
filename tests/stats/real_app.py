"""Seeded comparisons of the simulated app, through the filters, with ten runs a side.

Each side is another build, on a boot with another slide. In one new build a function has grown by
10% of the launch, and in another none has. Prints a line of shares for analyses with the system's
symbols, and one for those without.

usage: real_app.py COUNT
"""
import json
import pathlib
import subprocess
import sys
import tempfile

from phone import program, symbols
from phone.offline import Recorder

RUNS, GROWTH_MS = 10, 23
# Three standard errors of a count of samples of 1 ms.
ALLOWED_MS = 3 * (GROWTH_MS / RUNS) ** 0.5
GROWN = ["warm_cache", "parse_json", "hash_key", "load_catalog", "decode_image", "layout_views",
         "scene_will_connect", program.SORT_PRICES, program.RESTORE_BLOCK, "did_finish_launching"]


def record(path, version, seed, *switches):
    recorder = Recorder("--preset", "profile", "--daemons", 0, "--app-version", version,
                        "--seed", seed, *switches)
    launches = b"".join(recorder.launch()[0] for _ in range(RUNS))
    path.write_bytes(recorder.opening() + launches)
    symbols.write_symbols(path.parent / version, recorder.device.table.named("Shop").layout)


def blame(folder, with_system):
    """The blame for the build that grew, and for the one that did not."""
    given = "--symbols 42/app --symbols 43/app" + " --symbols 42/system" * with_system
    output = subprocess.run(f"""set -e
        for side in old grown equal; do
            kdt-decode $side | kdt-phases --why -p |
                kdt-stacks --demangler cat {given} >$side.stacks
        done
        for side in grown equal; do kdt-stats --baseline old.stacks $side.stacks || :; done""",
                            shell=True, cwd=folder, check=True, capture_output=True).stdout
    return [line["blame"] for line in map(json.loads, output.splitlines())
            if line["type"] == "comparison"]


def main(count):
    rows = {True: [], False: []}
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        for number in range(count):
            function = GROWN[number % len(GROWN)]
            record(folder / "old", "42", 3 * number)
            record(folder / "grown", "43", 3 * number + 1,
                   f"--slow-function={function}={GROWTH_MS}")
            record(folder / "equal", "43", 3 * number + 2)
            wanted = program.CART_RESTORE if function == program.RESTORE_BLOCK else function
            for with_system, results in rows.items():
                grown, equal = blame(folder, with_system)
                error = grown and grown[0]["name"] == wanted and [grown[0]["shiftMs"] - GROWTH_MS]
                results.append((abs(error[0]) if error else None, len(grown) > 1, bool(equal)))
    for with_system, results in rows.items():
        errors = [error for error, _, _ in results if error is not None]
        print(json.dumps({"systemSymbols": with_system,
                          "first": sum(error <= ALLOWED_MS for error in errors) / count,
                          "worstErrorMs": max(errors, default=None),
                          "more": sum(more for _, more, _ in results) / count,
                          "anything": sum(blamed for _, _, blamed in results) / count}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
