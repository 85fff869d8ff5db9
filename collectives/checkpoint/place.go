package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A place is where versions are read from.
type place struct {
	dir    directory
	single bool // dir is one version's own
}

// findPlace says what dir is to a reader.
func findPlace(dir directory) (place, error) {
	if dir.isVersion() && partialName.MatchString(dir.resolved().base()) {
		return place{dir: dir}, fmt.Errorf("it holds a version that is being written or deleted: open %s", dir.resolved().parent())
	}
	if dir.isVersion() {
		return place{dir, true}, nil
	}
	if err := dir.checkNotAstray(); err != nil {
		return place{dir: dir}, err
	}
	return place{dir: dir}, dir.mustExist()
}

// versions lists what has been committed, newest first.
func (p place) versions() ([]version, error) {
	if !p.single {
		return p.dir.versions()
	}
	if v, ok := parseVersion(p.dir.resolved().base()); ok {
		return []version{v}, p.dir.mustExist()
	}
	f, err := openSized(p.dir.join(globalName))
	if err != nil {
		return nil, readFailure(globalName, err)
	}
	defer f.close()
	h, err := readHead(newBlockReader(f, f.size))
	return []version{h.Version}, readFailure(globalName, err)
}

// newest is the zero version if there is none.
func (p place) newest() (version, error) {
	versions, err := p.versions()
	if len(versions) == 0 {
		return version{}, err
	}
	return versions[0], err
}

func (p place) source(v version) source {
	if p.single {
		return source{p.dir, v}
	}
	return source{p.dir.committed(v), v}
}

// absolute is filepath.Abs, but for "link/..", which it reads as the system does. All
// ranks call it, so it otherwise leaves the directory alone: an NFS client that looked
// before the coordinator made it would remember that it is absent.
func absolute(path string) (directory, error) {
	if path == "" {
		return "", errors.New("the directory's name is empty")
	}
	spelled, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(path) {
		wd, _ := os.Getwd() // Abs has just had it
		path = wd + "/" + path
	}
	if i := strings.LastIndex(path+"/", "/../"); i >= 0 {
		above, below := path[:i+len("/..")], path[i+len("/.."):]
		up, err := filepath.EvalSymlinks(above)
		// Earlier releases took the path as it is spelled, and may have saved there.
		if err == nil && directory(up) != directory(filepath.Clean(above)).resolved() && !directory(spelled).holdsVersions() {
			return directory(filepath.Join(up, below)), nil
		}
	}
	return directory(spelled), nil
}

func (d directory) base() string { return filepath.Base(string(d)) }

func (d directory) parent() directory { return directory(filepath.Dir(string(d))) }

// resolved follows links, if d exists.
func (d directory) resolved() directory {
	if target, err := filepath.EvalSymlinks(string(d)); err == nil {
		return directory(target)
	}
	return d
}

// isVersion reports whether d is one version's directory, under any name.
func (d directory) isVersion() bool {
	if info, err := os.Stat(string(d)); err != nil || !info.IsDir() {
		return false
	}
	name := d.resolved().base()
	named := versionName.MatchString(strings.TrimPrefix(name, damagedPrefix)) || partialName.MatchString(name)
	if named && !d.wasOpened() && !d.holdsVersions() { // a store may be named by a date and a hash
		return true
	}
	f, err := openSized(d.join(globalName))
	if err != nil {
		return false
	}
	defer f.close()
	first := make([]byte, len(magic))
	_, err = io.ReadFull(io.NewSectionReader(f, 0, int64(len(magic))), first)
	return err == nil && string(first) == magic
}

func (d directory) holdsVersions() bool {
	versions, _ := d.versions() // what cannot be listed is reported when it is used
	return len(versions) > 0
}

func (d directory) wasOpened() bool {
	_, err := os.Stat(d.join(lockName))
	return err == nil
}

// mustExist names what keeps d from being a directory that can be listed.
func (d directory) mustExist() error {
	if _, err := d.nearestExisting(); err != nil {
		return err
	}
	f, err := os.Open(string(d))
	if err == nil {
		return f.Close()
	}
	return err
}

// nearestExisting returns d, or the directory in which its missing parts would be
// made. Its error names the part of the path that is at fault.
func (d directory) nearestExisting() (directory, error) {
	info, err := os.Stat(string(d))
	switch {
	case err == nil && info.IsDir():
		return d, nil
	case err == nil:
		return d, fmt.Errorf("%s is a file: %w%s", d, syscall.ENOTDIR, d.resolved().parent().checkpointAround())
	case d.parent() == d:
		return d, err
	}
	above, aboveErr := d.parent().nearestExisting()
	switch target, linkErr := os.Readlink(string(d)); {
	case aboveErr != nil || above != d.parent():
		return above, aboveErr
	case linkErr == nil:
		return d, fmt.Errorf("%s is a symbolic link to %s: %w", d, target, errors.Unwrap(err))
	case errors.Is(err, os.ErrPermission):
		return d, fmt.Errorf("cannot look into %s: %w", above, errors.Unwrap(err))
	case errors.Is(err, os.ErrNotExist):
		return above, nil
	}
	return d, err
}

// checkpointAround is advice for someone who named a file in d.
func (d directory) checkpointAround() string {
	if d.isVersion() {
		d = d.parent()
	}
	if d.holdsVersions() {
		return fmt.Sprintf("; the checkpoints are in %s", d)
	}
	return ""
}
