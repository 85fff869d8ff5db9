// Package progress shows how far a long command is.
package progress

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A Bar shows how far the work is, once it has run for a while: a bar on a
// terminal, and a line for each tenth elsewhere.
type Bar struct {
	doing  string
	w      io.Writer
	from   time.Time
	bar    *progressbar.ProgressBar
	tenths int // the next to print
}

// New stays silent for the given time.
func New(w io.Writer, doing string, silence time.Duration) *Bar {
	p := &Bar{w: w, doing: doing, from: time.Now().Add(silence)}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.bar = progressbar.NewOptions(100, progressbar.OptionSetWriter(w), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionSetDescription(doing), progressbar.OptionThrottle(100*time.Millisecond))
	}
	return p
}

// Report takes the part of the work that is done. A display that fails is no
// reason to stop working.
func (p *Bar) Report(done float64) {
	switch {
	case time.Now().Before(p.from):
	case p.bar != nil:
		_ = p.bar.Set(int(99 * done))
	case int(10*done) >= p.tenths:
		p.tenths = int(10*done) + 1
		fmt.Fprintf(p.w, "%s: %d%%\n", p.doing, int(100*done))
	}
}

// Clear removes the bar.
func (p *Bar) Clear() {
	if p.bar != nil && p.bar.IsStarted() {
		_ = p.bar.Clear()
	}
}
