// A single-threaded MPI program that times calls on request, as Loop.Time does in Go.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "../loop.h"

enum { IN_PLACE, OUT_OF_PLACE, MEMORY_COPY };

static double *dst, *src;

static void fail(const char *what) {
	perror(what);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

// touched returns zeros that have pages of their own.
static double *touched(double *old, size_t bytes) {
	double *buf = realloc(old, bytes);
	if (buf == NULL) fail("realloc");
	explicit_bzero(buf, bytes);
	return buf;
}

static int call, kind, bytes;
static int axis, side; // of a halo update; the side is 0 otherwise

static void repeat(int times) {
	if (side > 0) {
		if (halo_loop(axis, side, kind == OUT_OF_PLACE, dst, times) != MPI_SUCCESS) fail("halo_loop");
		return;
	}
	if (kind != MEMORY_COPY) {
		if (loop(call, LOOP_FLOAT64, LOOP_SUM, dst, kind == IN_PLACE ? dst : src, bytes / 8, times) != MPI_SUCCESS) fail("loop");
		return;
	}
	for (int i = 0; i < times; i++) {
		memcpy(dst, src, bytes);
		__asm__ volatile("" ::: "memory"); // or the compiler would copy once
	}
}

static double together(int times) {
	MPI_Barrier(MPI_COMM_WORLD);
	double start = MPI_Wtime();
	repeat(times);
	return (MPI_Wtime() - start) / times;
}

// rewriting writes the input before each call, and times the calls alone.
static double rewriting(int times, int input_bytes) {
	double seconds = 0;
	for (int i = 0; i < times; i++) {
		explicit_bzero(kind == IN_PLACE ? dst : src, input_bytes);
		seconds += together(1) / times;
	}
	return seconds;
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	int rank, size;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	strncpy(address.sun_path, argv[argc - 1], sizeof address.sun_path - 1);
	int driver = socket(AF_UNIX, SOCK_STREAM, 0);
	if (connect(driver, (struct sockaddr *)&address, sizeof address) != 0) fail("connect");

	FILE *requests = fdopen(driver, "r");
	char name[32];
	size_t held = 0;
	for (int times, rewritten; fscanf(requests, "%31s %d %d %d %d", name, &kind, &bytes, &rewritten, &times) == 5;) {
		call = loop_call(name);
		side = 0;
		if (sscanf(name, "halo%d", &axis) == 1)
			while (side * side * 8 < bytes) side++;
		size_t need = side > 0 ? (size_t)8 * (side + 2) * (side + 2) * (side + 2) : (size_t)size * bytes;
		if (need > held) {
			held = need, dst = touched(dst, held), src = touched(src, held);
		}
		double seconds;
		if (strcmp(name, "overlap") == 0) {
			seconds = together(1) * (rank == 1);
		} else {
			repeat((times + 2) / 4);
			seconds = rewritten > 0 ? rewriting(times, rewritten) : together(times);
		}
		dprintf(driver, "%g\n", seconds);
	}
	return MPI_Finalize();
}
