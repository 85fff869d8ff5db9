//go:build cgo && !nompi

package mpi

// A collective that refuses an argument of this rank's alone cannot just return:
// the other ranks go ahead, and would wait for ever.

import "time"

// refusalGrace is how long a rank waits for all the others to refuse a call too.
var refusalGrace = 5 * time.Second

// A localRefusal is one that the other ranks cannot see.
type localRefusal struct {
	error
	rootOnly bool // no other rank makes the check
}

// unseenByOthers marks a refusal as local. It passes nil through.
func unseenByOthers(cause error) error {
	if cause == nil {
		return nil
	}
	return localRefusal{cause, false}
}

// seenByRootOnly is unseenByOthers for an argument that only the root has.
func seenByRootOnly(cause error) error {
	if cause == nil {
		return nil
	}
	return localRefusal{cause, true}
}

// refusal is failure for a collective on c. It ends the job rather than leave
// the others waiting.
func (c *Comm) refusal(call string, cause error) error {
	own, ok := cause.(localRefusal) //nolint:errorlint // the mark is never wrapped
	if !ok {
		return failure(call, cause)
	}
	err := failure(call, own.error)
	if c.Size() > 1 {
		giveUp := time.AfterFunc(refusalGrace, func() { dieOfRefusal(err) })
		if own.rootOnly || c.awaitRefusals(call) != nil {
			dieOfRefusal(err)
		}
		giveUp.Stop()
	}
	return err
}

// awaitRefusals returns once every rank has refused the call. It makes a group
// of them all, which unlike a barrier cannot match a collective that others are in.
func (c *Comm) awaitRefusals(call string) error {
	everyone := make([]Rank, c.size)
	for r := range everyone {
		everyone[r] = Rank(r)
	}
	group, err := c.createGroup(everyone, []byte(call))
	if err != nil {
		return err
	}
	return group.Free()
}

// refusal is that of a Comm, but a window has no communicator to ask the others on.
func (w *window) refusal(call string, cause error) error {
	own, ok := cause.(localRefusal) //nolint:errorlint // the mark is never wrapped
	if !ok {
		return failure(call, cause)
	}
	err := failure(call, own.error)
	if len(w.targets) > 1 {
		dieOfRefusal(err)
	}
	return err
}

func dieOfRefusal(err error) {
	die(1, "%v: the other ranks cannot see this, and would wait for ever", err)
}
