package regcache

import (
	"os"

	"golang.org/x/sys/unix"
)

// keepsPinnedPages finds out whether reclaim spares a page that was given up with
// MADV_FREE while something in the kernel holds it. Linux does since 5.18, but so
// do many kernels with lower numbers. Whatever cannot be shown counts as no.
func keepsPinnedPages() bool {
	for range 5 { // a change of CPU in mid-trial can hide pages from reclaim
		if kept, reclaimed := reclaim(true); reclaimed {
			return kept
		}
	}
	return false
}

// reclaim frees three pages and has the kernel reclaim them, while a pipe holds
// the middle one if pin is set. The outer two show that reclaim took place.
func reclaim(pin bool) (kept, reclaimed bool) {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 3*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return false, false
	}
	defer unix.Munmap(pages) //nolint:errcheck // it was just mapped
	pages[0], pages[size], pages[2*size] = 1, 1, 1

	var pipe [2]int
	if unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
		return false, false
	}
	defer unix.Close(pipe[0]) //nolint:errcheck // nothing is lost
	defer unix.Close(pipe[1]) //nolint:errcheck // nothing is lost
	if pin {
		if _, err := unix.Vmsplice(pipe[1], []unix.Iovec{{Base: &pages[size], Len: 1}}, 0); err != nil {
			return false, false
		}
	}
	if unix.Madvise(pages, unix.MADV_FREE) != nil || unix.Madvise(pages, unix.MADV_PAGEOUT) != nil {
		return false, false
	}
	return pages[size] == 1, pages[0] == 0 && pages[2*size] == 0
}
