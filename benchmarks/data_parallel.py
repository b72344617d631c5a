"""An Adam step on two ranks of this machine, beside PyTorch's DistributedDataParallel on gloo."""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.suites import training
from tinygrad_lite.benchmark.case import OURS

_MODELS = [training.MODELS[at] for at in (1, 3, 5)]
_RANKS, _ROUNDS, _TURNS = 2, 7, 2


def _time_rank(name: str, meeting_place: str) -> None:
    """Run as one rank. The first prints each model's loss after some steps, and its best time."""
    from mpi4py import MPI

    library, rank, options = importlib.import_module(name), MPI.COMM_WORLD.Get_rank(), {}
    if name == OURS:
        library.distributed.init_process_group()
    else:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
        library.distributed.init_process_group("gloo", meeting_place, world_size=_RANKS, rank=rank)
        library.set_num_threads(max(os.cpu_count() // _RANKS, 1))
        options = {"fused": True}

    results = []
    for batch, widths in _MODELS:
        network, batches = training.model_and_batches(batch, widths, library)
        model = library.nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
        optimizer, times = library.optim.Adam(model.parameters(), **options), []
        own = batches[rank::_RANKS][: 32 if batch < 512 else 4]
        for _ in range(_ROUNDS):
            library.distributed.barrier()
            start = time.perf_counter()
            for inputs, labels in own:
                optimizer.zero_grad()
                loss = library.nn.functional.cross_entropy(model(inputs), labels)
                loss.backward()
                optimizer.step()
            times.append(((time.perf_counter() - start) / len(own), loss.item()))
        results.append((min(times)[0], times[0][1]))
    if rank == 0:
        print(json.dumps(results))
    library.distributed.destroy_process_group()


def _measure(name: str) -> list[list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        launcher = [str(Path(sys.executable).with_name("mpiexec")), "-n", str(_RANKS)]
        place = Path(folder, "ranks").as_uri()
        command = [*launcher, sys.executable, "-m", "benchmarks.data_parallel", name, place]
        return json.loads(subprocess.check_output(command).splitlines()[-1])


def main() -> None:
    """Let the libraries take turns, check that their losses agree, and print the best times."""
    turns = [(_measure(OURS), _measure("torch")) for _ in range(_TURNS)]
    print(f"| On each of {_RANKS} ranks | {OURS}, µs | torch fused, µs | speed-up |")
    print("|---|--:|--:|--:|")
    for at, model in enumerate(_MODELS):
        (ours, loss), (theirs, their_loss) = (
            min(turn[side][at] for turn in turns) for side in (0, 1)
        )
        if abs(loss - their_loss) > 1e-3 * their_loss:
            raise RuntimeError(f"{model}: our loss is {loss}, and PyTorch's {their_loss}")
        cells = f"{ours * 1e6:,.0f} | {theirs * 1e6:,.0f} | {theirs / ours:.2f}x"
        print(f"| {training.name_of(*model)} | {cells} |")


if __name__ == "__main__":
    _time_rank(*sys.argv[1:]) if sys.argv[1:] else main()
