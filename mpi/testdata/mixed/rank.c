// The C rank of TestJobOfSeveralLanguages, which has the same steps in Go.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

int main(void) {
	int rank, size;
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);

	int64_t seed = 0;
	MPI_Bcast(&seed, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
	double sum = rank + 0.5;
	MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	int32_t out = 10 + rank, in;
	MPI_Sendrecv(&out, 1, MPI_INT32_T, (rank + 1) % size, 7, &in, 1, MPI_INT32_T, rank - 1, 7, MPI_COMM_WORLD,
	             MPI_STATUS_IGNORE);
	MPI_Comm reversed;
	MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
	int32_t place = rank, scan;
	MPI_Scan(&place, &scan, 1, MPI_INT32_T, MPI_SUM, reversed);

	printf("C: %ld %g %d %d\n", (long)seed, sum, in, scan);
	return MPI_Finalize();
}
