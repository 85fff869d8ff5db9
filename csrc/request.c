//go:build cgo && !nompi

// Several requests in one call from Go.
#include "private.h"

int tutti_start_each(int n, tutti_handle *requests, int *started) {
	// In order, which MPI_Startall does not promise.
	for (*started = 0; *started < n; ++*started) {
		MPI_Request request = (MPI_Request)requests[*started];
		TRY(MPI_Start(&request));
		requests[*started] = (tutti_handle)request; // Open MPI may swap it for a new one
	}
	return MPI_SUCCESS;
}

int tutti_test_each(int n, tutti_tested *requests, int tries) {
	for (tutti_tested *r = requests; r < requests + n; r++) {
		int code = tutti_test(r->request, tries, r->receive, &r->status);
		if (code != MPI_SUCCESS) r->status.done = false;
		if (!r->status.done) return code;
	}
	return MPI_SUCCESS;
}

int tutti_request_free(tutti_handle request) {
	MPI_Request doomed = (MPI_Request)request;
	return MPI_Request_free(&doomed);
}
