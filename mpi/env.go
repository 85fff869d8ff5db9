//go:build cgo && !nompi

package mpi

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/internal/inherit"
	"github.com/tutti-hpc/tutti/internal/regcache"
	"github.com/tutti-hpc/tutti/internal/runreport"
	"github.com/tutti-hpc/tutti/mpi/internal/launch"
	"github.com/tutti-hpc/tutti/world"
)

// finalizeGrace is how long Finalize waits for calls on other goroutines.
const finalizeGrace = 2 * time.Second

var (
	lifecycle sync.Mutex           // orders Init, World and Finalize
	owner     *mainThread          // nil unless this package initialized MPI
	worldComm atomic.Pointer[Comm] // set once, after tagBound
	tagBound  int                  // MPI_TAG_UB
	finalized atomic.Bool          // this package's MPI_Finalize has returned
)

// A mainThread runs MPI_Init and MPI_Finalize, which the standard wants on one thread.
type mainThread struct {
	finalize chan struct{}
	result   chan C.int
}

func (t *mainThread) run() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	t.result <- C.tutti_init()
	<-t.finalize
	t.result <- C.tutti_finalize()
}

// Init starts MPI with MPI_THREAD_MULTIPLE, and keeps Go's signal handlers. It
// is collective over the job, and works once in a process. It fails if the
// launcher does not match the linked library. If other code in the process has
// started MPI, Init joins it, and that code remains the one to finalize it.
// A process that a rank has started is a job of its own.
//
// Prefer [Main]. Never defer [Finalize]: after an error or a panic it would
// wait for ranks that are waiting for this one. Call [Abort] instead.
func Init() error {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	return failure("Init", initialize())
}

func initialize() error {
	switch {
	case bool(C.tutti_finalized()):
		return fmt.Errorf("%w, and cannot start twice in a process", ErrFinalized)
	case owner != nil:
		return errors.New("MPI is already initialized")
	case bool(C.tutti_initialized()):
		return attach()
	}
	launcher := launch.Detect(inherit.Getenv)
	restore, err := prepareLibrary(launcher)
	if err != nil {
		return err
	}
	regcache.Protect()
	thread := &mainThread{finalize: make(chan struct{}), result: make(chan C.int)}
	runreport.Tell(runreport.Joining)
	go thread.run()
	code := <-thread.result
	runreport.Tell(runreport.Waited)
	restore()
	if code != 0 {
		return fmt.Errorf("MPI_Init_thread failed with code %d", code)
	}
	owner = thread
	runreport.Tell(runreport.Initialized)
	return attachIf(func(size Rank) error { return launcher.CheckSize(int(size), LibraryVersion()) })
}

// attach makes a running MPI usable from this package.
func attach() error { return attachIf(func(Rank) error { return nil }) }

func attachIf(accept func(size Rank) error) error {
	if worldComm.Load() != nil {
		return nil
	}
	var (
		handle   C.tutti_handle
		bound    C.int
		threaded C.bool
	)
	if err := check(C.tutti_attach(&handle, &bound, &threaded)); err != nil {
		return err
	}
	if !threaded {
		return fmt.Errorf("MPI is running without MPI_THREAD_MULTIPLE, which goroutines need: %s", threadRemedy(owner != nil))
	}
	c, err := wrap(handle)
	if err != nil {
		return err
	}
	if err := accept(c.size); err != nil {
		return err
	}
	c.borrowed, tagBound = true, int(bound)
	worldComm.Store(c)
	inherit.Claim()
	warnOfStaleCaches()
	return nil
}

// Initialized reports whether MPI is running: started, by this package or by
// other code in the process, and not yet finalized.
func Initialized() bool { return bool(C.tutti_initialized()) && !bool(C.tutti_finalized()) }

// World returns the communicator of all ranks, MPI_COMM_WORLD. It is local. If
// other code has started MPI, World needs no [Init].
func World() (*Comm, error) {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	if err := requireRunning(); err != nil {
		return nil, failure("World", err)
	}
	return worldComm.Load(), nil
}

// requireRunning attaches to MPI if need be. The caller holds lifecycle.
func requireRunning() error {
	switch {
	case bool(C.tutti_finalized()):
		return ErrFinalized
	case !bool(C.tutti_initialized()):
		return ErrNotInitialized
	case owner != nil && worldComm.Load() == nil:
		return errors.New("MPI is unusable because Init failed")
	}
	return attach()
}

// Finalize ends MPI; later calls return [ErrFinalized]. It is collective over
// the job. It does nothing if other code started MPI. If a call on another
// goroutine is still blocked after 2 s, it fails and leaves MPI running.
// Wait for requests first: any still in progress ends with [ErrFinalized].
func Finalize() error {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	return failure("Finalize", finalize())
}

func finalize() error {
	if err := requireRunning(); err != nil || owner == nil {
		return err
	}
	library.shut()
	for deadline := time.Now().Add(finalizeGrace); callsInside() > 0; time.Sleep(time.Millisecond) {
		if blocked := callsInside(); blocked > 0 && time.Now().After(deadline) {
			library.reopen()
			return fmt.Errorf("other goroutines are still blocked in MPI calls (%d)", blocked)
		}
	}
	freeWindows()
	close(owner.finalize)
	code := <-owner.result
	finalized.Store(true)
	runreport.Tell(runreport.Finalized)
	pending.abandon()
	if code != 0 {
		return fmt.Errorf("MPI_Finalize failed with code %d", code)
	}
	return nil
}

// ended reports whether MPI has been finalized, by this package or by other code.
func ended() bool { return finalized.Load() || !library.isShut() && bool(C.tutti_finalized()) }

// LibraryVersion names the linked MPI library in one line, such as
// "Open MPI v4.1.4". It works before [Init].
func LibraryVersion() string {
	var text [C.TUTTI_TEXT]C.char
	C.tutti_library_version(&text[0])
	name := C.GoString(&text[0])
	if end := strings.IndexAny(name, ",\n"); end >= 0 {
		name = name[:end]
	}
	return strings.Join(strings.Fields(name), " ")
}

// ProcessorName returns MPI's name for the host of this rank.
func ProcessorName() (string, error) {
	var text [C.TUTTI_TEXT]C.char
	err := local(func() error { return check(C.tutti_processor_name(&text[0])) })
	return C.GoString(&text[0]), failure("ProcessorName", err)
}

// local runs a call that needs MPI but no communicator.
func local(call func() error) error {
	if worldComm.Load() == nil {
		if _, err := World(); err != nil {
			return errors.Unwrap(err)
		}
	}
	if err := enterLibrary(); err != nil {
		return err
	}
	defer library.leave()
	return call()
}

func jobRank() Rank {
	if c := worldComm.Load(); c != nil {
		return c.rank
	}
	return world.NoRank
}
