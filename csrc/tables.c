//go:build cgo && !nompi

// The MPI handle behind each tutti_type and tutti_op.
#include "private.h"

MPI_Datatype tutti_types[TUTTI_TYPES];
int tutti_type_sizes[TUTTI_TYPES];
MPI_Op tutti_ops[TUTTI_OPS][TUTTI_TYPES];
MPI_Op tutti_library_ops[TUTTI_OPS];

int tutti_fill_tables(void) {
	// Fixed widths only: Open MPI 4 orders MPI_UNSIGNED_LONG as if it were signed.
	const MPI_Datatype types[TUTTI_TYPES] = {
		[TUTTI_INT8] = MPI_INT8_T, [TUTTI_UINT8] = MPI_UINT8_T,
		[TUTTI_INT16] = MPI_INT16_T, [TUTTI_UINT16] = MPI_UINT16_T,
		[TUTTI_INT32] = MPI_INT32_T, [TUTTI_UINT32] = MPI_UINT32_T,
		[TUTTI_INT64] = MPI_INT64_T, [TUTTI_UINT64] = MPI_UINT64_T,
		[TUTTI_FLOAT32] = MPI_FLOAT, [TUTTI_FLOAT64] = MPI_DOUBLE,
		[TUTTI_COMPLEX64] = MPI_C_FLOAT_COMPLEX, [TUTTI_COMPLEX128] = MPI_C_DOUBLE_COMPLEX,
		[TUTTI_LOC_INT32] = MPI_2INT, [TUTTI_LOC_LONG] = MPI_LONG_INT,
		[TUTTI_LOC_FLOAT32] = MPI_FLOAT_INT, [TUTTI_LOC_FLOAT64] = MPI_DOUBLE_INT,
		[TUTTI_BOOL] = MPI_C_BOOL, [TUTTI_BYTE] = MPI_BYTE,
	};
	const MPI_Op ops[TUTTI_OPS] = {
		[0] = MPI_OP_NULL,
		[TUTTI_SUM] = MPI_SUM, [TUTTI_PROD] = MPI_PROD, [TUTTI_MIN] = MPI_MIN, [TUTTI_MAX] = MPI_MAX,
		[TUTTI_BOR] = MPI_BOR, [TUTTI_BAND] = MPI_BAND, [TUTTI_BXOR] = MPI_BXOR,
		[TUTTI_LOR] = MPI_LOR, [TUTTI_LAND] = MPI_LAND, [TUTTI_LXOR] = MPI_LXOR,
		[TUTTI_MINLOC] = MPI_MINLOC, [TUTTI_MAXLOC] = MPI_MAXLOC,
		[TUTTI_REPLACE] = MPI_REPLACE, [TUTTI_NO_OP] = MPI_NO_OP,
	};
	for (int op = 0; op < TUTTI_OPS; op++) tutti_library_ops[op] = ops[op];
	for (int type = 0; type < TUTTI_TYPES; type++) {
		tutti_types[type] = types[type];
		TRY(MPI_Type_size(types[type], &tutti_type_sizes[type]));
		for (int op = 0; op < TUTTI_OPS; op++) tutti_ops[op][type] = ops[op];
	}
	return tutti_replace_faulty_ops();
}
