"""Several processes that work together, through MPI: `mpiexec -n 2 python train.py`."""

from tinygrad_lite.distributed.group import *
