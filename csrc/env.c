//go:build cgo && !nompi

// Starting and ending MPI, and what it says about itself.
#include "private.h"

_Static_assert(TUTTI_TEXT >= MPI_MAX_LIBRARY_VERSION_STRING && TUTTI_TEXT >= MPI_MAX_ERROR_STRING &&
                   TUTTI_TEXT >= MPI_MAX_PROCESSOR_NAME,
               "TUTTI_TEXT is too small for this MPI library");

int32_t tutti_ended;

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
static int note_end(MPI_Comm comm, int key, void *value, void *extra) {
	__atomic_store_n(&tutti_ended, 1, __ATOMIC_SEQ_CST);
	return MPI_SUCCESS;
}

int tutti_init(void) { return tutti_init_keeping_signals(); }

int tutti_attach(tutti_handle *world, int *tag_ub, bool *thread_multiple) {
	int level, key, found, *bound;
	TRY(MPI_Query_thread(&level));
	*thread_multiple = level == MPI_THREAD_MULTIPLE;
	if (!*thread_multiple) return MPI_SUCCESS;

	// Errors that belong to no communicator are raised on one of these two.
	TRY(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
	TRY(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
	TRY(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_end, &key, NULL));
	TRY(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
	TRY(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found));
	*tag_ub = found ? *bound : 32767;
	*world = (tutti_handle)MPI_COMM_WORLD;
	return tutti_fill_tables();
}

int tutti_finalize(void) { return MPI_Finalize(); }

bool tutti_initialized(void) {
	int yes;
	return MPI_Initialized(&yes) == MPI_SUCCESS && yes;
}

bool tutti_finalized(void) {
	int yes;
	return MPI_Finalized(&yes) == MPI_SUCCESS && yes;
}

void tutti_abort(int code) { MPI_Abort(MPI_COMM_WORLD, code); }

void tutti_library_version(char *text) {
	int length;
	MPI_Get_library_version(text, &length);
}

int tutti_processor_name(char *text) {
	int length;
	return MPI_Get_processor_name(text, &length);
}

const char *tutti_describe_error(int code, char *text) {
	int length, class = MPI_ERR_UNKNOWN;
	MPI_Error_string(code, text, &length);
	MPI_Error_class(code, &class);
#define NAME(name) \
	if (class == name) return #name
	NAME(MPI_ERR_ARG);
	NAME(MPI_ERR_BUFFER);
	NAME(MPI_ERR_COMM);
	NAME(MPI_ERR_COUNT);
	NAME(MPI_ERR_DIMS);
	NAME(MPI_ERR_GROUP);
	NAME(MPI_ERR_INTERN);
	NAME(MPI_ERR_IN_STATUS);
	NAME(MPI_ERR_NO_MEM);
	NAME(MPI_ERR_OP);
	NAME(MPI_ERR_OTHER);
	NAME(MPI_ERR_PENDING);
	NAME(MPI_ERR_RANK);
	NAME(MPI_ERR_REQUEST);
	NAME(MPI_ERR_ROOT);
	NAME(MPI_ERR_TAG);
	NAME(MPI_ERR_TOPOLOGY);
	NAME(MPI_ERR_TRUNCATE);
	NAME(MPI_ERR_TYPE);
	NAME(MPI_ERR_INFO);
	NAME(MPI_ERR_INFO_KEY);
	NAME(MPI_ERR_INFO_VALUE);
	NAME(MPI_ERR_WIN);
	NAME(MPI_ERR_RMA_CONFLICT);
	NAME(MPI_ERR_RMA_RANGE);
	NAME(MPI_ERR_RMA_SHARED);
	NAME(MPI_ERR_RMA_SYNC);
	NAME(MPI_ERR_ACCESS);
	NAME(MPI_ERR_AMODE);
	NAME(MPI_ERR_BAD_FILE);
	NAME(MPI_ERR_FILE);
	NAME(MPI_ERR_FILE_EXISTS);
	NAME(MPI_ERR_FILE_IN_USE);
	NAME(MPI_ERR_IO);
	NAME(MPI_ERR_NO_SPACE);
	NAME(MPI_ERR_NO_SUCH_FILE);
	NAME(MPI_ERR_QUOTA);
	NAME(MPI_ERR_READ_ONLY);
	NAME(MPI_ERR_UNSUPPORTED_OPERATION);
	return "MPI_ERR_UNKNOWN";
}
