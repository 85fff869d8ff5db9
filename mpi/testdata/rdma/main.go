// Rdma sends fresh buffers through a model of an RDMA card, and counts the sends
// that carried other data. In between, Go releases memory and the kernel reclaims it.
package main

// #cgo LDFLAGS: -lucs -lucm
// #include "card.h"
import "C"

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tutti-hpc/tutti/mpi"
)

const sends, length = 40, 1 << 20

func main() {
	mpi.Main(func(*mpi.Comm) error {
		if !C.card_open() {
			fmt.Println("unavailable: no io_uring")
			return nil
		}
		stale, arrived := 0, make([]byte, length)
		for step := range sends {
			buf := bytes.Repeat([]byte{byte(step + 1)}, length)
			if !C.card_send((*C.char)(unsafe.Pointer(&buf[0])), (*C.char)(unsafe.Pointer(&arrived[0])), length) {
				fmt.Println("unavailable: memory cannot be pinned")
				return nil
			}
			if !bytes.Equal(buf, arrived) {
				stale++
			}
			address := uintptr(unsafe.Pointer(&buf[0]))
			debug.FreeOSMemory()
			// As a shortage of memory would. A kernel that cannot do this is not trusted anyway.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, address, length, unix.MADV_PAGEOUT)
		}
		fmt.Printf("%d stale, %d registered, %d sent\n", stale, C.card_registrations, sends)
		return nil
	})
}
