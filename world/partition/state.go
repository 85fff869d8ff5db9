package partition

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// State describes an epoch and how much of it is done. It says nothing of the
// layout of the job. Its JSON form is a stored format, which later releases
// will open and continue in the same order.
type State struct {
	// Samples is the size of the data set, whose ids are 0 to Samples-1.
	Samples int64 `json:"samples"`
	// GlobalBatch is the number of samples in one step of the whole job. The
	// ranks need not divide it, and it may be changed on resuming.
	GlobalBatch int64 `json:"global_batch"`
	// DropTail leaves out a last global batch that is not full.
	DropTail bool `json:"drop_tail"`

	// Shuffle puts the ids in an order that Seed and Epoch decide.
	Shuffle bool   `json:"shuffle"`
	Seed    uint64 `json:"seed,string"` // a string, since many JSON tools round large numbers
	// ShardSize and Lanes, set together, make the shuffle a block shuffle.
	// Each run of ShardSize consecutive ids is a shard. The job reads Lanes
	// shards at a time, each in shuffled order, and each rank reads only its
	// share of those. More lanes mix better; fewer keep fewer shards open.
	ShardSize int64 `json:"shard_size"`
	Lanes     int64 `json:"lanes"`

	// Epoch counts the passes over the data set, from 0.
	Epoch int64 `json:"epoch"`
	// Consumed counts the samples of this epoch that the whole job has
	// finished, without padding. See [Batch.StateAfter].
	Consumed int64 `json:"consumed"`
}

// NextEpoch returns the State at the start of the following epoch.
func (s State) NextEpoch() State {
	s.Epoch++
	s.Consumed = 0
	return s
}

func (s State) check() error {
	for _, f := range []struct {
		name               string
		value, least, most int64
	}{
		{"Samples", s.Samples, 0, math.MaxInt64},
		{"GlobalBatch", s.GlobalBatch, 1, math.MaxInt64},
		{"ShardSize", s.ShardSize, 0, math.MaxInt64},
		{"Lanes", s.Lanes, 0, math.MaxInt32},
		{"Epoch", s.Epoch, 0, math.MaxInt64},
		{"Consumed", s.Consumed, 0, s.Samples},
	} {
		if f.value < f.least {
			return fmt.Errorf("partition: %s is %d, and must be at least %d", f.name, f.value, f.least)
		}
		if f.value > f.most {
			return fmt.Errorf("partition: %s is %d, and must be at most %d", f.name, f.value, f.most)
		}
	}
	if (s.ShardSize > 0) != (s.Lanes > 0) {
		return fmt.Errorf("partition: ShardSize is %d and Lanes is %d: a block shuffle needs both", s.ShardSize, s.Lanes)
	}
	if s.ShardSize > 0 && !s.Shuffle {
		return fmt.Errorf("partition: ShardSize is %d, but Shuffle is off", s.ShardSize)
	}
	return nil
}

const (
	stateFormat  = "tutti-partition-state"
	stateVersion = 1
)

type stateHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// stateFields is State without its JSON methods.
type stateFields State

type storedState struct {
	stateHeader
	stateFields
}

// MarshalJSON writes the State with its format's name and version. It refuses
// an invalid State, which could not be read back.
func (s State) MarshalJSON() ([]byte, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	return json.Marshal(storedState{stateHeader{stateFormat, stateVersion}, stateFields(s)})
}

// UnmarshalJSON reads a State. It refuses a newer version of the format and a
// missing or unknown key, any of which could silently change the order. After
// an error s is unchanged.
func (s *State) UnmarshalJSON(data []byte) error {
	var header stateHeader
	if err := json.Unmarshal(data, &header); err != nil {
		return fmt.Errorf("partition: not a saved state: %w", err)
	}
	switch {
	case header.Format != stateFormat:
		return fmt.Errorf(`partition: not a saved state: "format" is %q, not %q`, header.Format, stateFormat)
	case header.Version < 1:
		return errors.New(`partition: the saved state has no valid "version"`)
	case header.Version > stateVersion:
		return fmt.Errorf("partition: the saved state is %s version %d, and this release reads up to version %d: use a newer tutti",
			stateFormat, header.Version, stateVersion)
	}
	if err := checkKeys(data); err != nil {
		return err
	}
	var fields stateFields
	if err := json.Unmarshal(data, &fields); err != nil {
		return fmt.Errorf("partition: saved state: %w", err)
	}
	if err := State(fields).check(); err != nil {
		return err
	}
	*s = State(fields)
	return nil
}

var stateKeys = []string{
	"format", "version", "samples", "global_batch", "drop_tail",
	"shuffle", "seed", "shard_size", "lanes", "epoch", "consumed",
}

func checkKeys(data []byte) error {
	var values map[string]*json.RawMessage
	if err := json.Unmarshal(data, &values); err != nil {
		return fmt.Errorf("partition: saved state: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(stateKeys, key) {
			return fmt.Errorf("partition: the saved state has the unknown key %q", key)
		}
	}
	for _, key := range stateKeys {
		if values[key] == nil {
			return fmt.Errorf("partition: the saved state has no %q", key)
		}
	}
	return nil
}
