"""The benchmark command."""

from __future__ import annotations

import argparse
import pkgutil

from benchmarks import suites
from tinygrad_lite.benchmark import command, report
from tinygrad_lite.benchmark.worker import Suite, load_cases

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def main() -> None:
    """Time the chosen suites, print the tables, and write them out."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=main.__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--match", default="", help="only cases whose group or name contains this")
    parser.add_argument("--loss", help="your own loss(input, target): file.py:name or module:name")
    command.add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is called {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    if (options.kind or options.size) and not options.loss:
        parser.error("--kind and --size describe a --loss, and none was given")

    jobs = []
    for name in options.suites or ([] if options.loss else SUITES):
        suite = Suite(f"{suites.__name__}.{name}")
        try:
            jobs += [(suite, number) for number in range(len(load_cases(suite)))]
        except ModuleNotFoundError as error:
            print(f"Skipped the suite {name}: {error.name} is not installed")
    with command.runner_for(options) as runner:
        # Last, as a user's loss changes what imports mean in the peers' processes.
        jobs += command.loss_jobs(parser, options, runner) if options.loss else []
        cases = {(suite, number): load_cases(suite)[number] for suite, number in jobs}
        jobs = [job for job, case in cases.items() if options.match in f"{case.group} {case.name}"]
        if not jobs:
            parser.error(f"no case matches {options.match!r}")
        results = command.measure(parser, options, runner, jobs)
    only_a_loss = options.loss and not options.suites
    report.publish(
        results, options.output, report.draw_sizes if only_a_loss else report.draw_speedups
    )


if __name__ == "__main__":
    main()
