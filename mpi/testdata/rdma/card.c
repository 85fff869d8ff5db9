// A model of an RDMA card behind UCX's own registration cache. The card is an
// io_uring whose fixed buffer, like a memory region, holds on to physical pages.
#define _GNU_SOURCE
#include <linux/io_uring.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucm/api/ucm.h>
#include <ucs/memory/rcache.h>
#include <unistd.h>

#include "card.h"

enum { SLOTS = 1024 }; // registrations that the card can hold

typedef struct {
	ucs_rcache_region_t cached;
	int slot;
} region;

static struct io_uring_params layout;
static int ring, wire;
static char *queues;
static struct io_uring_sqe *entry;
static ucs_rcache_t *cache;
int card_registrations;

static int fill_slot(int slot, void *start, size_t length) {
	struct iovec pages = {start, length};
	struct io_uring_rsrc_update2 update = {.offset = slot, .data = (uintptr_t)&pages, .nr = 1};
	return syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS_UPDATE, &update, sizeof update);
}

static ucs_status_t pin(void *context, ucs_rcache_t *rcache, void *arg, ucs_rcache_region_t *r, uint16_t flags) {
	int slot = ((region *)r)->slot = card_registrations++;
	return fill_slot(slot, (void *)r->super.start, r->super.end - r->super.start) < 0 ? UCS_ERR_IO_ERROR : UCS_OK;
}

static void unpin(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *r) { fill_slot(((region *)r)->slot, NULL, 0); }

static void describe(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *r, char *text, size_t room) { *text = 0; }

bool card_open(void) {
	static struct iovec empty[SLOTS];
	ring = syscall(SYS_io_uring_setup, 1, &layout);
	if (ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, empty, SLOTS) < 0) return false;
	queues = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	entry = mmap(NULL, sizeof *entry, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	wire = memfd_create("wire", 0);

	static ucs_rcache_ops_t ops = {.mem_reg = pin, .mem_dereg = unpin, .dump_region = describe};
	ucs_rcache_params_t params = {
		.region_struct_size = sizeof(region), .alignment = getpagesize(), .max_alignment = getpagesize(),
		.ucm_events = UCM_EVENT_VM_UNMAPPED, .ucm_event_priority = 1000, .ops = &ops,
		.max_regions = -1, .max_size = -1, .max_unreleased = -1,
	};
	if (queues == MAP_FAILED || entry == MAP_FAILED || wire < 0 || ucs_rcache_create(&params, "card", NULL, &cache) != UCS_OK) abort();
	return true;
}

bool card_send(char *buf, char *arrived, size_t length) {
	ucs_rcache_region_t *r;
	if (ucs_rcache_get(cache, buf, length, PROT_READ | PROT_WRITE, NULL, &r) != UCS_OK) return false;
	*entry = (struct io_uring_sqe){
		.opcode = IORING_OP_WRITE_FIXED, .fd = wire, .addr = (uintptr_t)buf, .len = length, .buf_index = ((region *)r)->slot};
	__atomic_add_fetch((unsigned *)(queues + layout.sq_off.tail), 1, __ATOMIC_SEQ_CST);
	unsigned *head = (unsigned *)(queues + layout.cq_off.head), *tail = (unsigned *)(queues + layout.cq_off.tail);
	for (int submit = 1; __atomic_load_n(tail, __ATOMIC_SEQ_CST) == *head; submit = 0)
		syscall(SYS_io_uring_enter, ring, submit, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	int written = ((struct io_uring_cqe *)(queues + layout.cq_off.cqes))[*head % layout.cq_entries].res;
	__atomic_add_fetch(head, 1, __ATOMIC_SEQ_CST);
	ucs_rcache_region_put(cache, r);
	return written == length && pread(wire, arrived, length, 0) == length;
}
