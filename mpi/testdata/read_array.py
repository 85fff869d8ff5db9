"""Reads a 5 x 6 x 7 array on two ranks, cut along the dimension that its writers left whole."""

import sys
from array import array
from itertools import product

from mpi4py import MPI

first = 3 * MPI.COMM_WORLD.rank
box = MPI.DOUBLE.Create_subarray([5, 6, 7], [5, 3, 7], [0, first, 0]).Commit()
values = array("d", [0]) * (5 * 3 * 7)

file = MPI.File.Open(MPI.COMM_WORLD, sys.argv[1], MPI.MODE_RDONLY)
file.Set_view(0, MPI.DOUBLE, box)
file.Read_all(values)
file.Close()

wanted = [100 * i + 10 * j + k for i, j, k in product(range(5), range(first, first + 3), range(7))]
sys.stdout.write(f"{sum(v == w for v, w in zip(values, wanted))} of {len(wanted)} are right\n")
