// The calls that tutti is measured against, as a C programmer would loop them.
#pragma once

enum loop_type { LOOP_FLOAT64, LOOP_FLOAT32, LOOP_INT64, LOOP_INT32 };
enum loop_op { LOOP_SUM, LOOP_MIN, LOOP_MAX };

// loop_call returns the number of the call with this name, or -1.
int loop_call(const char *name);

// loop repeats a call on MPI_COMM_WORLD with root 0, and returns MPI's code.
// With src equal to dst, a reduction works in place.
int loop(int call, enum loop_type type, enum loop_op op, void *dst, void *src, int count, int times);

// halo_loop repeats the update of a halo one cell wide around a block of side³, on a ring
// along one axis: with subarray types, or packing by hand.
int halo_loop(int axis, int side, int by_hand, double *block, int times);
