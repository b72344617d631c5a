"""The benchmark command."""

from __future__ import annotations

import argparse
import pkgutil
from pathlib import Path

from tqdm import tqdm

from benchmarks import report, runner, suites, worker
from benchmarks.suites import own_loss

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def main() -> None:
    """Time the chosen suites, print the tables, and write them out."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=main.__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--match", default="", help="only cases whose group or name contains this")
    parser.add_argument("--rounds", type=int, default=7, help="rounds, of which the best counts")
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), help="a folder")
    parser.add_argument(
        "--loss", help="time your own loss(input, target): file.py:name or module:name"
    )
    parser.add_argument("--kind", choices=own_loss.KINDS, default="regression", help="its inputs")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    if arguments.rounds < 1:
        parser.error(f"--rounds must be at least 1, got {arguments.rounds}")

    chosen = {suite: {} for suite in arguments.suites or ([] if arguments.loss else SUITES)}
    if arguments.loss:
        try:
            own_loss.find(arguments.loss)
        except (OSError, ImportError, AttributeError, ValueError) as error:
            parser.error(f"cannot load --loss {arguments.loss}: {error}")
        chosen["own_loss"] = {"where": arguments.loss, "kind": arguments.kind}
    jobs = [
        (suite, options, number, case)
        for suite, options in chosen.items()
        for number, case in enumerate(worker.load_cases(suite, options))
        if arguments.match in f"{case.group} {case.name}"
    ]
    if not jobs:
        parser.error(f"no case matches {arguments.match!r}")
    results = [runner.measure(*job, arguments.rounds) for job in tqdm(jobs, disable=None)]
    report.write(results, arguments.output)
    print(report.table(results))
    print(f"Wrote results.md, results.json and results.png to {arguments.output}")


if __name__ == "__main__":
    main()
