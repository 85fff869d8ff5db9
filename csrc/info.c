//go:build cgo && !nompi

// Info objects, which live for one call.
#include <string.h>

#include "private.h"

// Libraries differ on whether these count the NUL.
void tutti_info_limits(int *key, int *value) {
	*key = MPI_MAX_INFO_KEY - 1;
	*value = MPI_MAX_INFO_VAL - 1;
}

int tutti_open_info(const char *pairs, MPI_Info *info) {
	TRY(MPI_Info_create(info));
	for (const char *key = pairs; *key;) {
		const char *value = key + strlen(key) + 1;
		int code = MPI_Info_set(*info, key, value);
		if (code != MPI_SUCCESS) return tutti_close_info(info, code);
		key = value + strlen(value) + 1;
	}
	return MPI_SUCCESS;
}

int tutti_close_info(MPI_Info *info, int code) {
	MPI_Info_free(info);
	return code;
}
