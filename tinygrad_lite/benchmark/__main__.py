"""The command that times a user's own loss."""

from __future__ import annotations

from argparse import ArgumentParser

from tinygrad_lite.benchmark import command, report


def main() -> None:
    """Time a loss here and under the peers that are installed, and compare it with float64."""
    parser = ArgumentParser("python -m tinygrad_lite.benchmark", description=main.__doc__)
    parser.add_argument("loss", help="a loss(input, target), as file.py:name or module:name")
    command.add_options(parser)
    options = parser.parse_args()
    with command.runner_for(options) as runner:
        jobs = command.loss_jobs(parser, options, runner)
        results = command.measure(parser, options, runner, jobs)
    report.publish(results, options.output, report.draw_sizes)


if __name__ == "__main__":
    main()
