package launch

import (
	"bytes"
	"regexp"
	"strconv"
	"sync"

	"github.com/tutti-hpc/tutti/internal/runreport"
)

// A report is what a rank, or its shell, has said of it.
type report struct {
	event        runreport.Event
	rank, number int
}

var (
	// A report may follow a line that its rank left unfinished.
	reportLine = regexp.MustCompile(runreport.Prefix + ` ([a-z]+) (\d{1,9}) (\d{1,9})\r?\n`)

	// Open MPI announces the signals that are meant for rank.sh alone.
	relayNotice = regexp.MustCompile(`(?m)^\S+: Forwarding signal (14|16|23) to job\n`)
)

// reports queues what the relays find, for the supervisor.
type reports struct {
	mu      sync.Mutex
	queue   []report
	arrived chan struct{}
}

// fromHere filters the pipe of this host's reports.
func (r *reports) fromHere(text []byte) []byte { return r.extract(text, true) }

// fromLauncher filters the launcher's standard error.
func (r *reports) fromLauncher(text []byte) []byte {
	if bytes.Contains(text, []byte(": Forwarding signal ")) {
		text = relayNotice.ReplaceAll(text, nil)
	}
	return r.extract(text, false)
}

// extract queues the reports in text, and returns the rest.
func (r *reports) extract(text []byte, here bool) []byte {
	if !bytes.Contains(text, []byte(runreport.Prefix)) {
		return text
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, match := range reportLine.FindAllSubmatch(text, -1) {
		rank, _ := strconv.Atoi(string(match[2])) // both are short runs of digits
		number, _ := strconv.Atoi(string(match[3]))
		event := runreport.Event(match[1])
		if event == runreport.Started && !here {
			number = 0 // whatever a program prints, it names no process to signal
		}
		r.queue = append(r.queue, report{event, rank, number})
	}
	select {
	case r.arrived <- struct{}{}:
	default:
	}
	return reportLine.ReplaceAll(text, nil)
}

func (r *reports) take() []report {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.queue
	r.queue = nil
	return taken
}
