package team

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// An explanation stays short in a job of any size.
const (
	maxVariants = 16   // calls described
	maxNamed    = 16   // ranks named in one list
	maxAccount  = 1024 // bytes to describe one call
)

// A Mismatch says why the ranks did not agree on a call.
type Mismatch struct {
	Differ  bool   // false if all ranks made the same bad call
	Account string // who passed what
	Own     error  // this rank's own failure, if any
}

func (m *Mismatch) Error() string { return m.Account }
func (m *Mismatch) Unwrap() error { return m.Own }

// explain is the second round, after an agreement that failed. Ranks sort
// themselves by what they passed, and the first of each kind describes it.
func (t *Team) explain(c *call.Call) error {
	account := describe(c)
	hashes := make([]uint64, len(t.Ranks))
	hashes[t.Me] = call.Hash(account + string(c.Bytes()))
	if err := t.all.Merge(elem.Bytes(hashes)); err != nil {
		return err
	}
	var variants [][]Rank
	numbers := map[uint64]int{}
	for i, hash := range hashes {
		if _, known := numbers[hash]; !known {
			numbers[hash], variants = len(variants), append(variants, nil)
		}
		variants[numbers[hash]] = append(variants[numbers[hash]], t.labels[i])
	}
	if len(variants) == 1 {
		return &Mismatch{Account: fmt.Sprintf("on every rank: %v", c.Invalid), Own: c.Invalid}
	}

	described := min(len(variants), maxVariants)
	accounts := call.Blocks{Data: make([]byte, described*maxAccount), Each: maxAccount}
	if mine := hashes[t.Me]; slices.Index(hashes, mine) == t.Me {
		copy(accounts.At(numbers[mine]), account)
	}
	if err := t.all.Merge(accounts.Data); err != nil {
		return err
	}
	var lines []string
	for i, ranks := range variants[:described] {
		text := strings.ToValidUTF8(string(bytes.TrimRight(accounts.At(i), "\x00")), "")
		lines = append(lines, fmt.Sprintf("%s called %s", NameRanks(ranks), text))
	}
	if rest := slices.Concat(variants[described:]...); len(rest) > 0 {
		lines = append(lines, NameRanks(rest)+" made yet other calls")
	}
	return &Mismatch{Differ: true, Account: strings.Join(lines, "; "), Own: c.Invalid}
}

// NameRanks lists ranks as "rank 0, rank 3".
func NameRanks(ranks []Rank) string {
	var names []string
	for _, rank := range ranks[:min(len(ranks), maxNamed)] {
		names = append(names, fmt.Sprintf("rank %d", rank))
	}
	list := strings.Join(names, ", ")
	if len(ranks) > maxNamed {
		list += fmt.Sprintf(" and %d more", len(ranks)-maxNamed)
	}
	return list
}
