package transport

import (
	"fmt"
	"os"

	"github.com/tutti-hpc/tutti/world"
)

// Report prints why a rank fails. The rank may be unknown.
func Report(rank world.Rank, cause error) {
	if rank == world.NoRank {
		fmt.Fprintf(os.Stderr, "tutti: %v\n", cause)
	} else {
		fmt.Fprintf(os.Stderr, "tutti: rank %d: %v\n", rank, cause)
	}
}

// Exit reports why a rank fails, and ends its process.
func Exit(rank world.Rank, cause error) {
	Report(rank, cause)
	os.Exit(1)
}
