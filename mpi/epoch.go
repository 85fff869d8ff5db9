//go:build cgo && !nompi

package mpi

/*
#cgo nocallback tutti_win_sync
#include "shim.h"
*/
import "C"

import "errors"

// AllRanks makes [Window.Lock], [Window.Unlock] and [Window.Flush] apply to
// every rank of the window (MPI_Win_lock_all and its kin).
const AllRanks Rank = 1<<31 + 3

// LockMode says whether other ranks may hold a lock at the same time.
type LockMode uint8

// The modes of [Window.Lock].
const (
	LockShared    LockMode = iota + 1 // with other shared locks
	LockExclusive                     // with none
)

// Epochs are tracked here because some libraries overlook a call outside one,
// and others crash.
type lockState uint8

const (
	unlocked lockState = iota
	locking            // a goroutine is waiting in MPI for it
	locked
	lockedWithAll
)

// The values of window.fence.
const (
	noFence     = iota
	fenceOpen   // the last synchronization was a fence
	fenceNeeded // and there have been calls since
)

var errFenceNeeded = ErrRMASync.because("calls since the last Fence are not complete: call Fence again first")

// Fence completes every call on the window since the last Fence, on all ranks,
// gives their buffers back, and opens the next epoch (MPI_Win_fence). It is
// collective. This rank must hold no lock.
func (w *Window[T]) Fence() error {
	if err := w.core().enterAll(); err != nil {
		return failure("Fence", err)
	}
	err := w.runFence()
	w.leaveAll()
	return w.refusal("Fence", err)
}

func (w *window) runFence() error {
	for r := range w.targets {
		if w.targets[r].lock != unlocked {
			return unseenByOthers(ErrRMASync.because("this rank holds a lock on rank %d: Unlock it first", r))
		}
	}
	if err := w.unlockBetweenFences(); err != nil {
		return unseenByOthers(err)
	}
	if err := w.complete(C.TUTTI_FENCE, AllRanks); err != nil {
		return err
	}
	w.fence.Store(fenceOpen)
	return nil
}

// beginCalls admits the first call after a fence.
func (w *window) beginCalls() error {
	w.fenceMu.Lock()
	defer w.fenceMu.Unlock()
	switch w.fence.Load() {
	case noFence:
		return ErrRMASync.because("no epoch is open on the target: call Fence, or Lock it")
	case fenceOpen:
		if err := w.lockBetweenFences(); err != nil {
			return err
		}
		w.fence.Store(fenceNeeded)
	}
	return nil
}

// leaveFences admits a lock, unless calls are waiting for a fence.
func (w *window) leaveFences() error {
	w.fenceMu.Lock()
	defer w.fenceMu.Unlock()
	if w.fence.Load() == fenceNeeded {
		return errFenceNeeded
	}
	w.fence.Store(noFence)
	return nil
}

// Lock opens an epoch on one rank's part (MPI_Win_lock), or in [LockShared] mode
// on that of [AllRanks]. It is not collective, and may wait for other ranks to
// unlock, here or in a later call. A rank holds one lock at most on each part.
// Prefer [Window.WithLock].
func (w *Window[T]) Lock(r Rank, mode LockMode) error { return failure("Lock", w.core().lock(r, mode)) }

func (w *window) lock(r Rank, mode LockMode) error {
	call, state := C.tutti_sync(C.TUTTI_LOCK_SHARED), locked
	switch {
	case mode == LockExclusive && r != AllRanks:
		call = C.TUTTI_LOCK_EXCLUSIVE
	case mode != LockShared:
		return ErrArg.because("the mode must be LockShared, or for one rank LockExclusive")
	case r == AllRanks:
		state = lockedWithAll
	}
	targets, err := w.enterSome(r)
	if err != nil {
		return err
	}
	defer w.leaveSome(r)
	if w.noLocks {
		return ErrRMASync.because("the window was made with the hint %s", noLocksHint)
	}
	for i := range targets {
		if targets[i].lock != unlocked {
			return ErrRMASync.because("this rank already holds the lock, which its goroutines share")
		}
	}
	if err := w.leaveFences(); err != nil {
		return err
	}
	// The wait may last until another goroutine has unlocked something, so it holds no mutex.
	for i := range targets {
		targets[i].lock = locking
		targets[i].mu.Unlock()
	}
	if err = check(C.tutti_win_sync(w.handle, call, cTarget(r))); err != nil {
		state = unlocked
	}
	for i := range targets {
		targets[i].mu.Lock()
		targets[i].lock = state
	}
	return err
}

// Unlock is [Window.Flush], and then ends the epoch that [Window.Lock] opened
// with the same rank (MPI_Win_unlock).
func (w *Window[T]) Unlock(r Rank) error { return failure("Unlock", w.core().unlock(r)) }

func (w *window) unlock(r Rank) error {
	targets, err := w.enterSome(r)
	if err != nil {
		return err
	}
	defer w.leaveSome(r)
	if state := targets[0].lock; state != locked && r != AllRanks || state != lockedWithAll && r == AllRanks {
		return ErrRMASync.because("no Lock with this rank argument is held")
	}
	return w.endLock(r)
}

// endLock ends the lock on r. The caller has entered its targets.
func (w *window) endLock(r Rank) error {
	err := w.complete(C.TUTTI_UNLOCK, r)
	for i, targets := 0, w.some(r); err == nil && i < len(targets); i++ {
		targets[i].lock = unlocked
	}
	return err
}

func (w *window) unlockEverything() (err error) {
	for r := 0; r < len(w.targets) && err == nil; r++ {
		switch w.targets[r].lock {
		case locking:
			err = ErrRMASync.because("another goroutine is waiting to lock rank %d", r)
		case locked:
			err = w.endLock(Rank(r))
		case lockedWithAll:
			err = w.endLock(AllRanks)
		}
	}
	return err
}

// WithLock calls body between [Window.Lock] and [Window.Unlock]. It unlocks
// however body ends, even in a panic, and joins the errors.
func (w *Window[T]) WithLock(r Rank, mode LockMode, body func() error) (err error) {
	if err := w.Lock(r, mode); err != nil {
		return err
	}
	defer func() {
		if failed := w.Unlock(r); failed != nil {
			err = errors.Join(err, failed)
		}
	}()
	return body()
}

// Flush completes this rank's calls to a rank that it has locked, or to
// [AllRanks], at both ends (MPI_Win_flush). Their buffers are then the caller's
// again; after an error they stay pinned. It is not collective.
func (w *Window[T]) Flush(r Rank) error {
	return failure("Flush", w.core().underLock(C.TUTTI_FLUSH, r))
}

// Sync is a memory barrier for the slices of [Window.Local] and [Window.Shared]
// (MPI_Win_sync), under a lock on any rank. It is not collective. The writer
// calls it after its stores, then tells the reader, who calls it before its loads.
func (w *Window[T]) Sync() error { return failure("Sync", w.core().underLock(C.TUTTI_SYNC, AllRanks)) }

func (w *window) underLock(call C.tutti_sync, r Rank) error {
	targets, err := w.enterSome(r)
	if err != nil {
		return err
	}
	held := false
	for i := range targets {
		held = held || targets[i].lock >= locked
	}
	switch {
	case !held:
		err = errNotLocked
	case call == C.TUTTI_SYNC:
		err = check(C.tutti_win_sync(w.handle, call, 0))
	default:
		err = w.complete(call, r)
	}
	w.leaveSome(r)
	w.yielder.yield()
	return err
}

var errNotLocked = ErrRMASync.because("this call needs a lock: use WithLock or Lock")

// complete makes a call after which MPI is done with the buffers of calls to r.
func (w *window) complete(call C.tutti_sync, r Rank) error {
	if r == AllRanks && w.mayUseUCX {
		if err := w.flushEach(); err != nil {
			return err
		}
	}
	if code := C.tutti_win_sync(w.handle, call, cTarget(r)); code != 0 {
		return describe(code)
	}
	for i, targets := 0, w.some(r); i < len(targets); i++ {
		targets[i].release()
	}
	return nil
}

// checkEpoch admits a transfer to t. The caller holds t.mu.
func (w *window) checkEpoch(t *target) error {
	if t.lock >= locked || w.fence.Load() == fenceNeeded {
		return nil
	}
	return w.beginCalls()
}

// some returns the targets that r, a rank or AllRanks, stands for.
func (w *window) some(r Rank) []target {
	if r == AllRanks {
		return w.targets
	}
	return w.targets[r : r+1]
}

// enterSome admits a call to a rank or to AllRanks, which must end with leaveSome.
func (w *window) enterSome(r Rank) (targets []target, err error) {
	if r == AllRanks {
		err = w.enterAll()
	} else {
		_, err = w.enter(r)
	}
	if err != nil {
		return nil, err
	}
	return w.some(r), nil
}

func (w *window) leaveSome(r Rank) {
	if r == AllRanks {
		w.leaveAll()
	} else {
		w.targets[r].leave()
	}
}

func cTarget(r Rank) C.int {
	if r == AllRanks {
		return C.TUTTI_ALL_RANKS
	}
	return C.int(r)
}
