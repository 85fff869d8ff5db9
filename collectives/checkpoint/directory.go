package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"

	"github.com/tutti-hpc/tutti/collectives"
)

// An id makes a name that has never been used before. No client of a network
// file system can then have cached that it is absent, or what it once held.
type id uint64

func (i id) String() string { return fmt.Sprintf("%016x", uint64(i)) }

// A version names a committed checkpoint. The zero version stands for the start
// of the job, and holds only results.
type version struct {
	Number uint64
	ID     id
}

func (v version) String() string { return fmt.Sprintf("v%08d-%v", v.Number, v.ID) }

// parseVersion reads the name of a committed version.
func parseVersion(name string) (v version, ok bool) {
	parts := versionName.FindStringSubmatch(name)
	if parts == nil {
		return v, false
	}
	// The pattern admits only numbers that fit.
	number, _ := strconv.ParseUint(parts[1], 10, 64)
	unique, _ := strconv.ParseUint(parts[2], 16, 64)
	return version{number, id(unique)}, number > 0
}

// Names that match none of these belong to someone else and are left alone.
var (
	versionName = regexp.MustCompile(`^v(\d{8,19})-([0-9a-f]{16})$`)
	partialName = regexp.MustCompile(`^partial-[0-9a-f]{16}$`)
	jobName     = regexp.MustCompile(`^job-[0-9a-f]{16}$`)
)

const (
	globalName    = "global"
	indexName     = "index"
	damagedPrefix = "damaged-"
)

func localName(r collectives.Rank) string { return fmt.Sprintf("local-%d", r) }

func shardsName(r collectives.Rank) string { return fmt.Sprintf("shards-%d", r) }

// A directory is an absolute path.
type directory string

func (d directory) join(name string) string { return filepath.Join(string(d), name) }

func (d directory) jobFile(job id) string { return d.join("job-" + job.String()) }

func (d directory) committed(v version) directory { return directory(d.join(v.String())) }

// partial is where v lies while it is being written or deleted.
func (d directory) partial(v version) directory { return directory(d.join("partial-" + v.ID.String())) }

// logFile depends on the number of ranks, because results may.
func (d directory) logFile(v version, ranks collectives.Rank) string {
	return d.committed(v).join(fmt.Sprintf("results-%d", ranks))
}

// create makes d and its parents, durably.
func (d directory) create() error {
	if info, err := os.Stat(string(d)); err == nil && info.IsDir() {
		return nil
	}
	parent := d.parent()
	if err := parent.create(); err != nil {
		return err
	}
	// Unlike Mkdir, this accepts that another job has just made it.
	if err := os.MkdirAll(string(d), 0o777); err != nil {
		return err
	}
	return parent.sync()
}

// fsync is a variable so that tests can watch it, and make it fail.
var fsync = (*os.File).Sync

// sync makes the names in d durable.
func (d directory) sync() error {
	f, err := os.Open(string(d))
	if err != nil {
		return err
	}
	if err = fsync(f); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // some network file systems have no such call
	}
	return errors.Join(err, f.Close())
}

func (d directory) moveTo(to directory) error { return os.Rename(string(d), string(to)) }

func (d directory) matching(pattern *regexp.Regexp) (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if pattern.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// versions lists what has been committed, newest first.
func (d directory) versions() (versions []version, err error) {
	names, err := d.matching(versionName)
	for _, name := range names {
		if v, ok := parseVersion(name); ok {
			versions = append(versions, v)
		}
	}
	slices.SortStableFunc(versions, func(a, b version) int { return cmp.Compare(b.Number, a.Number) })
	return versions, err
}

// sweep deletes unfinished and retired versions. What it cannot delete does no
// harm, and the next sweep tries again.
func (d directory) sweep() {
	names, err := d.matching(partialName)
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(d.join(name)))
	}
	warnOfLitter(err)
}

func warnOfLitter(err error) {
	if err != nil {
		slog.Warn("checkpoint: cannot delete files that are no longer needed", "error", err)
	}
}
