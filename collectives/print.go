package collectives

import (
	"fmt"
	"strings"
)

// Printf prints to the job's output, in whole lines that start with this
// rank's number in the job, as in "[rank 3] ". It is not collective.
//
// Rank 0 of the job writes the lines to its standard output, so that no
// launcher can mix them up, and Printf returns when it has. If rank 0 does not
// answer, this rank writes to its own from then on.
func (g *Group) Printf(format string, args ...any) {
	var text []byte
	for line := range strings.SplitSeq(strings.TrimSuffix(fmt.Sprintf(format, args...), "\n"), "\n") {
		text = fmt.Appendf(text, "[rank %d] %s\n", g.job.Net.Rank(), line)
	}
	g.job.Print(text)
}
