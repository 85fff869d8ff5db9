// How a buffer and an envelope are put to MPI.
#ifndef TUTTI_MESSAGE_H
#define TUTTI_MESSAGE_H

#include <limits.h>

#include "private.h"

// A span describes a buffer with a count that fits an int.
typedef struct {
	int count;
	MPI_Datatype type;
	bool derived;
} span;

// Past INT_MAX elements the span is one element of a derived type: whole
// blocks, then the rest. Its type signature is that of the plain elements.
static inline int open_span(int64_t count, tutti_type type, span *s) {
	MPI_Datatype element = tutti_types[type];
	*s = (span){(int)count, element, false};
	if (count <= INT_MAX) return MPI_SUCCESS;

	enum { BLOCK = 1 << 26 };
	MPI_Datatype block;
	TRY(MPI_Type_contiguous(BLOCK, element, &block));
	int lengths[] = {(int)(count / BLOCK), (int)(count % BLOCK)};
	MPI_Aint offsets[] = {0, (count - lengths[1]) * tutti_type_sizes[type]};
	MPI_Datatype parts[] = {block, element};
	int code = MPI_Type_create_struct(2, lengths, offsets, parts, &s->type);
	MPI_Type_free(&block);
	TRY(code);
	s->count = 1;
	s->derived = true;
	return MPI_Type_commit(&s->type);
}

// close_span passes code on. MPI keeps the type alive for calls in progress.
static inline int close_span(span *s, int code) {
	if (s->derived) MPI_Type_free(&s->type);
	return code;
}

static inline int peer(int rank) {
	return rank == TUTTI_ANY_SOURCE ? MPI_ANY_SOURCE : rank == TUTTI_PROC_NULL ? MPI_PROC_NULL : rank;
}

static inline int wanted(int tag) { return tag == TUTTI_ANY_TAG ? MPI_ANY_TAG : tag; }

// section.c
int tutti_open_section(const int64_t *section, tutti_type type, span *s);

#endif
