//go:build cgo && !nompi

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "loop.h"

// copy_layer copies one layer of the block to a buffer, or back.
static void copy_layer(double *block, double *packed, int axis, int side, int layer, int packing) {
	size_t row = side + 2, plane = row * row, bytes = side * sizeof *block;
	for (int i = 1; i <= side; i++, packed += side) {
		if (axis < 2) {
			double *cells = block + (axis == 0 ? layer * plane + i * row : i * plane + layer * row) + 1;
			packing ? memcpy(packed, cells, bytes) : memcpy(cells, packed, bytes);
			continue;
		}
		double *cells = block + i * plane + row + layer;
		if (packing)
			for (int j = 0; j < side; j++) packed[j] = cells[j * row];
		else
			for (int j = 0; j < side; j++) cells[j * row] = packed[j];
	}
}

int halo_loop(int axis, int side, int by_hand, double *block, int times) {
	int rank, size, code = MPI_SUCCESS, cells = side * side;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);

	// The two halos, and then the two faces.
	int below = (rank + size - 1) % size, above = (rank + 1) % size;
	int layers[4] = {0, side + 1, 1, side}, peers[4] = {below, above, below, above}, tags[4] = {1, 0, 0, 1};
	MPI_Datatype types[4];
	static double *packed[4];
	for (int i = 0; i < 4; i++) {
		int sizes[3] = {side + 2, side + 2, side + 2}, face[3] = {side, side, side}, starts[3] = {1, 1, 1};
		face[axis] = 1, starts[axis] = layers[i];
		MPI_Type_create_subarray(3, sizes, face, starts, MPI_ORDER_C, MPI_DOUBLE, &types[i]);
		MPI_Type_commit(&types[i]);
		if ((packed[i] = realloc(packed[i], cells * sizeof *block)) == NULL) code = MPI_ERR_NO_MEM;
	}

	for (int n = 0; n < times && code == MPI_SUCCESS; n++) {
		MPI_Request requests[4];
		MPI_Status statuses[4];
		for (int i = 0; i < 4 && code == MPI_SUCCESS; i++) {
			if (by_hand && i >= 2) copy_layer(block, packed[i], axis, side, layers[i], 1);
			double *buf = by_hand ? packed[i] : block;
			int count = by_hand ? cells : 1;
			MPI_Datatype type = by_hand ? MPI_DOUBLE : types[i];
			code = i < 2 ? MPI_Irecv(buf, count, type, peers[i], tags[i], MPI_COMM_WORLD, &requests[i])
			             : MPI_Isend(buf, count, type, peers[i], tags[i], MPI_COMM_WORLD, &requests[i]);
		}
		if (code == MPI_SUCCESS) code = MPI_Waitall(4, requests, statuses);
		for (int i = 0; i < 2 && by_hand; i++) copy_layer(block, packed[i], axis, side, layers[i], 0);
	}
	for (int i = 0; i < 4; i++) MPI_Type_free(&types[i]);
	return code;
}
