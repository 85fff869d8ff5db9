//go:build cgo && !nompi

// Files. Their errors are returned by default.
#include "message.h"

#define FILE_OF(handle) ((MPI_File)(handle))

int tutti_file_open(tutti_handle comm, const char *name, int mode, const char *hints, tutti_handle *file) {
	int access = !(mode & TUTTI_WRITE) ? MPI_MODE_RDONLY : mode & TUTTI_READ ? MPI_MODE_RDWR : MPI_MODE_WRONLY;
	if (mode & TUTTI_CREATE) access |= MPI_MODE_CREATE;
	if (mode & TUTTI_EXCLUSIVE) access |= MPI_MODE_EXCL;
	MPI_Info info;
	MPI_File opened;
	TRY(tutti_open_info(hints, &info));
	TRY(tutti_close_info(&info, MPI_File_open(COMM(comm), name, access, info, &opened)));
	*file = (tutti_handle)opened;
	return MPI_File_set_errhandler(opened, MPI_ERRORS_RETURN); // other code may have changed the default
}

// tile gives a section the extent at which it repeats.
static int tile(const int64_t *section, tutti_type type, int64_t extent, span *s) {
	MPI_Datatype whole, resized;
	TRY(tutti_open_section(section, type, s));
	TRY(close_span(s, MPI_Type_contiguous(s->count, s->type, &whole)));
	*s = (span){1, whole, true};
	TRY(close_span(s, MPI_Type_create_resized(whole, 0, extent, &resized)));
	s->type = resized;
	return MPI_Type_commit(&s->type);
}

int tutti_file_set_view(tutti_handle file, int64_t displacement, tutti_type type, const int64_t *section, int64_t extent) {
	span s = {1, tutti_types[type], false};
	if (extent > 0) TRY(tile(section, type, extent, &s));
	return close_span(&s, MPI_File_set_view(FILE_OF(file), displacement, tutti_types[type], s.type, "native", MPI_INFO_NULL));
}

int tutti_file_transfer(tutti_handle file, bool write, bool collective, int64_t offset, char *buf, int64_t count,
                        tutti_type type, int64_t *bytes) {
	MPI_Status status;
	span s;
	TRY(MPI_Status_set_elements(&status, MPI_BYTE, 0)); // an empty transfer may leave it alone
	TRY(open_span(count, type, &s));
	int code = write ? (collective ? MPI_File_write_at_all : MPI_File_write_at)(FILE_OF(file), offset, buf, s.count, s.type, &status)
	                 : (collective ? MPI_File_read_at_all : MPI_File_read_at)(FILE_OF(file), offset, buf, s.count, s.type, &status);
	TRY(close_span(&s, code));
	MPI_Count moved;
	TRY(MPI_Get_elements_x(&status, MPI_BYTE, &moved));
	*bytes = moved;
	return MPI_SUCCESS;
}

int tutti_file_size(tutti_handle file, int64_t *size) {
	MPI_Offset bytes;
	TRY(MPI_File_get_size(FILE_OF(file), &bytes));
	*size = bytes;
	return MPI_SUCCESS;
}

int tutti_file_set_size(tutti_handle file, int64_t size) { return MPI_File_set_size(FILE_OF(file), size); }

int tutti_file_sync(tutti_handle file) { return MPI_File_sync(FILE_OF(file)); }

int tutti_file_close(tutti_handle file) {
	MPI_File doomed = FILE_OF(file);
	return MPI_File_close(&doomed);
}
