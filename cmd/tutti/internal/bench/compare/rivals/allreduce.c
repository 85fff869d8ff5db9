// A single-threaded MPI program that times MPI_Allreduce on request.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { IN_PLACE, OUT_OF_PLACE, MEMORY_COPY };

static double *dst, *src;

static void fail(const char *what) {
	perror(what);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

// touched returns zeros that have pages of their own.
static double *touched(double *old, int bytes) {
	double *buf = realloc(old, bytes);
	if (buf == NULL) fail("realloc");
	explicit_bzero(buf, bytes);
	return buf;
}

static void repeat(int kind, int bytes, int times) {
	for (int i = 0; i < times; i++) {
		if (kind == MEMORY_COPY) {
			memcpy(dst, src, bytes);
			__asm__ volatile("" ::: "memory"); // or the compiler would copy once
		} else {
			MPI_Allreduce(kind == IN_PLACE ? MPI_IN_PLACE : src, dst, bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		}
	}
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	strncpy(address.sun_path, argv[argc - 1], sizeof address.sun_path - 1);
	int driver = socket(AF_UNIX, SOCK_STREAM, 0);
	if (connect(driver, (struct sockaddr *)&address, sizeof address) != 0) fail("connect");

	FILE *requests = fdopen(driver, "r");
	for (int kind, bytes, times, held = 0; fscanf(requests, "%d %d %d", &kind, &bytes, &times) == 3;) {
		if (bytes > held) {
			dst = touched(dst, bytes), src = touched(src, bytes), held = bytes;
		}
		repeat(kind, bytes, (times + 2) / 4);
		MPI_Barrier(MPI_COMM_WORLD);
		double start = MPI_Wtime();
		repeat(kind, bytes, times);
		dprintf(driver, "%g\n", (MPI_Wtime() - start) / times);
	}
	return MPI_Finalize();
}
