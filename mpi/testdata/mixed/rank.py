"""The Python rank of TestJobOfSeveralLanguages, which has the same steps in Go."""

import sys
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size

seed = array("q", [0])
world.Bcast([seed, MPI.INT64_T], 0)
total = array("d", [rank + 0.5])
world.Allreduce(MPI.IN_PLACE, total, MPI.SUM)
got = array("i", [0])
world.Sendrecv(array("i", [10 + rank]), (rank + 1) % size, 7, got, rank - 1, 7)
scan = array("i", [0])
world.Split(0, -rank).Scan(array("i", [rank]), scan, MPI.SUM)

sys.stdout.write(f"Python: {seed[0]} {total[0]:g} {got[0]} {scan[0]}\n")
