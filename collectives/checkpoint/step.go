package checkpoint

import "github.com/tutti-hpc/tutti/collectives"

// A step is a moment between two effects on the directory or the group. The
// tests kill a rank at each.
type step string

const (
	stepLocked step = "locked"
	stepListed step = "listed"
	stepRead   step = "read"
	stepReplay step = "replay"

	stepStaged    step = "staged"
	stepWriting   step = "writing"
	stepWritten   step = "written"
	stepSynced    step = "synced"
	stepAgreed    step = "agreed"
	stepSetAside  step = "set-aside"
	stepRenamed   step = "renamed"
	stepCommitted step = "committed"
	stepRetired   step = "retired"
	stepSaved     step = "saved"

	stepPrepared      step = "prepared"
	stepReduced       step = "reduced"
	stepLogCreated    step = "log-created"
	stepRecordBegun   step = "record-begun"
	stepRecordWritten step = "record-written"
	stepRecorded      step = "recorded"
)

// onStep is nil except in this package's tests.
var onStep func(collectives.Rank, step)

// A stepper announces the steps of one rank.
type stepper collectives.Rank

func (r stepper) reach(s step) {
	if onStep != nil {
		onStep(collectives.Rank(r), s)
	}
}
