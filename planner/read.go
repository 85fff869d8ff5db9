package planner

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tutti-hpc/tutti/planner/internal/strictjson"
)

const (
	// maxPlanSize leaves room for an indented plan of MaxShards blocks.
	maxPlanSize = 512 * MiB
	// maxListItems is above what a problem or plan within the limits needs.
	maxListItems = 10 * MaxShards
)

// ReadProblem reads a problem file in JSON and checks it as [Solve] would.
// Errors name the place. A byte-order mark is allowed, and so are TorchRec's
// spellings, such as table_wise.
func ReadProblem(r io.Reader) (Problem, error) {
	p, err := read[Problem](r, MaxFileSize)
	if err == nil {
		p.respell()
		err = p.check()
	}
	// A later format explains any other error.
	if err = cmp.Or(checkVersion(p.Version), err); err != nil {
		return Problem{}, err
	}
	return p, nil
}

// ReadPlan reads a plan file, as encoding/json writes a [Plan]. It checks only
// the form; [Validate] checks the plan against its problem.
func ReadPlan(r io.Reader) (Plan, error) {
	plan, err := read[Plan](r, maxPlanSize)
	if err = cmp.Or(checkVersion(plan.Version), err); err != nil {
		return Plan{}, err
	}
	plan.respell()
	return plan, nil
}

func read[T Problem | Plan](r io.Reader, limit Bytes) (v T, err error) {
	var data bytes.Buffer
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	if _, err := data.ReadFrom(io.LimitReader(text, int64(limit)+1)); err != nil {
		return v, err
	}
	if data.Len() > int(limit) {
		return v, fmt.Errorf("the file is larger than the limit of %v", limit)
	}
	err = strictjson.Decode(&v, data.Bytes(), maxListItems)
	return v, err
}

func checkVersion(version int) error {
	if version < 0 || version > formatVersion {
		return fmt.Errorf("version: this release reads format %d, not %d", formatVersion, version)
	}
	return nil
}
