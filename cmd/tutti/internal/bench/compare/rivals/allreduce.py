"""Times mpi4py's or gloo's allreduce on request. Usage: allreduce.py LIBRARY SOCKET"""
import os
import socket
import sys
import time

import numpy

IN_PLACE = 0
library, path = sys.argv[1:]

if library == "mpi4py":
    from mpi4py import MPI

    barrier = MPI.COMM_WORLD.Barrier

    def bind(kind, dst, src):
        return MPI.COMM_WORLD.Allreduce, (MPI.IN_PLACE if kind == IN_PLACE else src, dst)

else:
    import torch
    import torch.distributed

    rank, size = (int(os.environ["OMPI_COMM_WORLD_" + name]) for name in ("RANK", "SIZE"))
    torch.distributed.init_process_group("gloo", f"file://{path}.gloo", rank=rank, world_size=size)
    barrier = torch.distributed.barrier

    def bind(kind, dst, src):
        return torch.distributed.all_reduce, (torch.from_numpy(dst),)



def together(call, arguments, times):
    barrier()
    start = time.perf_counter()
    for _ in range(times):
        call(*arguments)
    return (time.perf_counter() - start) / times


driver = socket.socket(socket.AF_UNIX)
driver.connect(path)
dst = src = numpy.empty(0)
for request in driver.makefile():
    kind, size, rewritten, times = map(int, request.split()[1:])
    count = size // 8
    if count > len(dst):
        dst, src = numpy.full(count, 0.0), numpy.full(count, 0.0)
    call, arguments = bind(kind, dst[:count], src[:count])
    for _ in range((times + 2) // 4):
        call(*arguments)
    if rewritten:
        seconds = 0
        for _ in range(times):
            (dst if kind == IN_PLACE else src)[:count].fill(0)
            seconds += together(call, arguments, 1) / times
    else:
        seconds = together(call, arguments, times)
    driver.sendall(b"%g\n" % seconds)
