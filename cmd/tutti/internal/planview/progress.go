package planview

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Progress shows how far a search is, once it has run for a while: a bar on a
// terminal, and a line for each tenth elsewhere.
type Progress struct {
	w      io.Writer
	from   time.Time
	bar    *progressbar.ProgressBar
	tenths int // the next to print
}

// NewProgress stays silent for the given time.
func NewProgress(w io.Writer, silence time.Duration) *Progress {
	p := &Progress{w: w, from: time.Now().Add(silence)}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.bar = progressbar.NewOptions(100, progressbar.OptionSetWriter(w), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionSetDescription("searching"), progressbar.OptionThrottle(100*time.Millisecond))
	}
	return p
}

// Report takes the part of the search that is done. A display that fails is no
// reason to stop searching.
func (p *Progress) Report(done float64) {
	switch {
	case time.Now().Before(p.from):
	case p.bar != nil:
		_ = p.bar.Set(int(99 * done))
	case int(10*done) >= p.tenths:
		p.tenths = int(10*done) + 1
		fmt.Fprintf(p.w, "searching: %d%%\n", int(100*done))
	}
}

// Clear removes the bar.
func (p *Progress) Clear() {
	if p.bar != nil && p.bar.IsStarted() {
		_ = p.bar.Clear()
	}
}
