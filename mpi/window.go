//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-hpc/tutti/internal/elem"
)

// Window is memory, a part on each rank, that other ranks read and write
// without that rank's help: see [Put], [Get], [Accumulate], [FetchAndOp] and
// [CompareAndSwap]. Those need an epoch, which is either the time between two
// calls of [Window.Fence] or the time under a [Window.Lock].
//
// Epochs belong to the rank, not to a goroutine: goroutines may share one.
// Making a window sends messages of this package's own, so that each rank knows
// the others' bounds, and all its ranks must be Go ranks.
type Window[T any] struct{ window }

// A window is what does not depend on the element type.
type window struct {
	handle    C.tutti_handle
	rank      Rank
	datatype  datatype
	targets   []target
	shared    bool
	id        windowID
	oneHost   bool
	mayUseUCX bool           // see flushEach
	noLocks   bool           // the hint
	fence     atomic.Int32   // noFence, fenceOpen or fenceNeeded
	fenceMu   sync.Mutex     // held to leave fenceOpen, which goroutines may do on different targets
	pins      runtime.Pinner // of the slice under CreateWindow
	yielder   yielder
}

// A windowID is the same on all of a window's ranks: the job rank of the first,
// and how many windows that one had made.
type windowID [2]int64

var windowsMade atomic.Int64

// windows holds each *window until Free, since MPI may use a dropped one's memory.
var windows sync.Map

var (
	errNilWindow   = ErrWin.because("the window is nil")
	errFreedWindow = ErrWin.because("the window has been freed")
)

// AllocateWindow returns a window with n zero elements on this rank, in memory
// from MPI (MPI_Win_allocate). It is collective, and n may differ between ranks.
// If any rank's arguments are refused, every rank gets an error. Prefer it to
// [CreateWindow]: it is often faster.
func AllocateWindow[T any](c *Comm, n int, info Info) (*Window[T], error) {
	return openWindow[T](c, "AllocateWindow", C.TUTTI_WIN_ALLOCATE, nil, n, info)
}

// AllocateSharedWindow is [AllocateWindow] for ranks on one host, such as those
// of [Comm.SplitByHost] (MPI_Win_allocate_shared). Each can then use the others'
// parts as slices: see [Window.Shared].
func AllocateSharedWindow[T any](c *Comm, n int, info Info) (*Window[T], error) {
	return openWindow[T](c, "AllocateSharedWindow", C.TUTTI_WIN_SHARED, nil, n, info)
}

// CreateWindow is [AllocateWindow] with buf as this rank's part (MPI_Win_create).
// It stays pinned until [Window.Free], and is the caller's again afterwards.
func CreateWindow[T any](c *Comm, buf []T, info Info) (*Window[T], error) {
	return openWindow(c, "CreateWindow", C.TUTTI_WIN_CREATE, buf, len(buf), info)
}

func openWindow[T any](c *Comm, call string, flavor C.tutti_flavor, buf []T, n int, info Info) (*Window[T], error) {
	if err := c.enter(); err != nil {
		return nil, failure(call, err)
	}
	defer c.leave()
	t, typeErr := typeOf[T]()
	hints, hintsErr := withLocksAllowed(info).encode()
	w := &Window[T]{window{rank: c.rank, datatype: t, shared: flavor == C.TUTTI_WIN_SHARED, noLocks: info[noLocksHint] == "true"}}
	memory := elem.Bytes(buf)
	if len(memory) > 0 && typeErr == nil {
		w.pins.Pin(&memory[0])
	}
	err := w.agree(c, flavor, n, leadOf(memory), cmp.Or(typeErr, hintsErr))
	if err == nil {
		err = w.open(c, flavor, memory, hints)
	}
	if inner := (*Error)(nil); errors.As(err, &inner) {
		err = inner.Err
	}
	if err != nil {
		w.pins.Unpin()
		return nil, failure(call, err)
	}
	return w, nil
}

// agree learns every rank's length, and fails on all ranks if it fails on one.
func (w *window) agree(c *Comm, flavor C.tutti_flavor, n, lead int, refused error) error {
	width := w.datatype.width
	if n < 0 || n > maxExtent/max(width, 1) {
		n, refused = 0, ErrCount.because("a window cannot have %d elements", n)
	}
	ranks, bytes, err := c.onThisHost(n * width)
	if err != nil {
		return err
	}
	if w.oneHost = ranks == c.size; w.shared && !w.oneHost {
		refused = ErrWin.because("the ranks are on several hosts: share memory within SplitByHost")
	}
	if flavor != C.TUTTI_WIN_CREATE {
		refused = cmp.Or(refused, checkRoom(ranks, bytes))
	}

	type part struct {
		length, lead, width int
		id                  windowID
		refused             bool
	}
	parts := make([]part, c.size)
	own := part{n, lead, width, windowID{int64(jobRank()), windowsMade.Add(1)}, refused != nil}
	if err := Allgather(c, parts, []part{own}); err != nil || refused != nil {
		return cmp.Or(refused, err)
	}
	w.id, w.targets = parts[0].id, make([]target, c.size)
	for r, p := range parts {
		if p.refused {
			return ErrWin.because("rank %d cannot make its part of the window; its error says why", r)
		}
		if p.width != width {
			return ErrType.because("elements have %d bytes here, but %d on rank %d", width, p.width, r)
		}
		w.targets[r].length, w.targets[r].lead = p.length, p.lead
	}
	return nil
}

// onThisHost returns how many ranks of c are on this host, and their bytes in all.
func (c *Comm) onThisHost(bytes int) (Rank, float64, error) {
	host, err := c.SplitByHost()
	if err != nil {
		return 0, 0, err
	}
	sum := []float64{float64(bytes)}
	err = cmp.Or(Allreduce(host, sum, sum, Sum), host.Free())
	return host.size, sum[0], err
}

func (w *window) open(c *Comm, flavor C.tutti_flavor, buf []byte, hints *C.char) error {
	var handle C.tutti_handle
	own := &w.targets[w.rank]
	own.memory = unsafe.Pointer(address(buf))
	bytes := own.length * w.datatype.width
	if code := C.tutti_win_open(c.handle, flavor, C.uintptr_t(uintptr(own.memory)-uintptr(own.lead)),
		C.int64_t(own.lead+bytes), hints, C.bool(w.oneHost), C.bool(!w.noLocks), &handle); code != 0 {
		return withWindowRemedy(describe(code))
	}
	w.handle, w.mayUseUCX = handle, bool(C.tutti_win_may_use_ucx(handle))
	windows.Store(w, nil)
	if flavor == C.TUTTI_WIN_CREATE {
		return nil
	}
	if bytes > 0 {
		own.memory = unsafe.Pointer(C.tutti_win_base(handle))
	}
	clear(unsafe.Slice((*byte)(own.memory), bytes))
	return c.Barrier() // nobody may write to a part that is still being cleared
}

// core passes nil on, where taking the field's address would panic.
func (w *Window[T]) core() *window {
	if w == nil {
		return nil
	}
	return &w.window
}

// Len returns the number of elements in a rank's part, or 0 if there is no such rank.
func (w *Window[T]) Len(r Rank) int {
	if w == nil || r >= Rank(len(w.targets)) {
		return 0
	}
	return w.targets[r].length
}

// Local returns this rank's part, or nil once the window is freed. Other ranks'
// writes are sure to be there after a [Window.Fence], or under a lock on this
// rank. Unless it is the caller's own, from [CreateWindow], the slice must not be
// used after [Window.Free] or [Finalize]: Go cannot tell, and the process may crash.
func (w *Window[T]) Local() []T {
	if w == nil {
		return nil
	}
	part, _ := w.part(w.rank) // the doc's nil stands for every error
	return part
}

// Shared returns any rank's part of a window from [AllocateSharedWindow]
// (MPI_Win_shared_query), on the terms of [Window.Local]. It is local. Order one
// rank's stores before another's loads with [Window.Fence], or see [Window.Sync].
func (w *Window[T]) Shared(r Rank) ([]T, error) {
	if w != nil && !w.shared {
		return nil, failure("Shared", ErrWin.because("the window is not from AllocateSharedWindow"))
	}
	part, err := w.part(r)
	return part, failure("Shared", err)
}

func (w *Window[T]) part(r Rank) ([]T, error) {
	t, err := w.core().enter(r)
	if err != nil {
		return nil, err
	}
	defer t.leave()
	if t.length*w.datatype.width == 0 {
		return make([]T, t.length), nil
	}
	if t.memory == nil {
		var code C.int
		if t.memory = unsafe.Pointer(C.tutti_win_shared(w.handle, C.int(r), &code)); code != 0 {
			return nil, describe(code)
		}
	}
	return unsafe.Slice((*T)(t.memory), t.length), nil
}

// Free releases the window (MPI_Win_free), and first any lock that this rank
// still holds; later calls give [ErrWin]. It is collective. Calls since the last
// [Window.Fence] need another one first. Freeing nil does nothing, and
// [Finalize] frees the windows that are left.
func (w *Window[T]) Free() error {
	if w == nil {
		return nil
	}
	if err := w.enterAll(); err != nil {
		return failure("Free", err)
	}
	err := w.free()
	w.leaveAll()
	return w.refusal("Free", err)
}

// freeWindows frees those still open at Finalize, where MPICH would crash on
// them. No call is in progress, and all ranks take them in one order.
func freeWindows() {
	var open []*window
	for w := range windows.Range {
		open = append(open, w.(*window))
	}
	slices.SortFunc(open, func(a, b *window) int { return slices.Compare(a.id[:], b.id[:]) })
	for _, w := range open {
		if err := w.free(); err != nil {
			die(1, "%v", failure("Finalize", fmt.Errorf("a window is still open, and cannot be freed: %w", err)))
		}
	}
}

func (w *window) free() error {
	if w.fence.Load() == fenceNeeded {
		return unseenByOthers(errFenceNeeded)
	}
	if err := w.unlockEverything(); err != nil {
		return unseenByOthers(err)
	}
	if err := check(C.tutti_win_free(w.handle)); err != nil {
		return err
	}
	for r := range w.targets {
		w.targets[r].free()
	}
	w.pins.Unpin()
	windows.Delete(w)
	return nil
}
