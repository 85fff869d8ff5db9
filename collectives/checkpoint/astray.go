package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A job that is given a path just beside its checkpoints would start afresh, and
// nobody would notice until the work was done twice.

// How far below a directory checkpoints are looked for.
const (
	searchDepth   = 3
	searchEntries = 2000
)

var errOnlyBelow = errors.New("it holds no versions")

// likeAVersion also matches a name cut short, and a pattern that no shell expanded.
var likeAVersion = regexp.MustCompile(`^(damaged-)?v[\d*?]+(-[0-9a-f*?]*)?$`)

// stray is what a script or a settings file may leave around a path.
const stray = " \t\r\n\"'"

// checkNotAstray refuses a path that holds no versions, but leads to some.
func (d directory) checkNotAstray() error {
	if d.holdsVersions() {
		return nil
	}
	existing, err := d.nearestExisting()
	if err != nil {
		return err
	}
	if existing.isVersion() {
		version := existing.resolved()
		if version.parent().holdsVersions() {
			return fmt.Errorf("%s is one version's own directory: open %s to resume, or use OpenReadOnly to load that version", existing, version.parent())
		}
		return fmt.Errorf("%s is one version's own directory: use OpenReadOnly to load it, and save elsewhere", existing)
	}
	if meant := d.tidied(); meant != d && !d.wasOpened() && (meant.holdsVersions() || meant.isVersion()) {
		return fmt.Errorf("%q holds no versions, but %q holds checkpoints", d, meant)
	}
	if existing == d {
		return d.checkBelow()
	}
	missing := d
	for missing.parent() != existing {
		missing = missing.parent()
	}
	if likeAVersion.MatchString(strings.Trim(missing.base(), stray)) && existing.holdsVersions() {
		return fmt.Errorf("there is no version of that name in %s: open that directory", existing)
	}
	return nil
}

// tidied undoes what a script or a settings file may do to a path: white space and
// quotes around it, and a ~ that no shell expanded.
func (d directory) tidied() directory {
	path := "/"
	for part := range strings.SplitSeq(string(d), "/") {
		switch tidy := strings.Trim(part, stray); {
		case tidy == "~":
			path, _ = os.UserHomeDir()
		case tidy == "" && part != "", tidy == "file:": // an absolute path follows, or nothing
			if !strings.HasSuffix(string(d), "/"+part) {
				path = "/"
			}
		default:
			path = filepath.Join(path, tidy)
		}
	}
	return directory(path)
}

// checkBelow refuses a directory without versions that has some further down.
func (d directory) checkBelow() error {
	// One that a job has opened before may well have other stores in it.
	used := d.wasOpened()

	budget := searchEntries
	for level, depth := []directory{d}, 0; len(level) > 0 && depth <= searchDepth; depth++ {
		var next []directory
		for _, dir := range level {
			for _, child := range dir.children(&budget) {
				switch name := child.base(); {
				case partialName.MatchString(name), name == version{}.String():
				case !child.isVersion():
					next = append(next, child)
				case dir == d && versionName.MatchString(name):
					return nil // a job has just saved its first
				case dir == d:
					return fmt.Errorf("its only version is under another name, %q: load that with OpenReadOnly, or move it away to start afresh", name)
				default:
					return fmt.Errorf("%w, but %s does", errOnlyBelow, dir)
				}
			}
		}
		if level = next; used {
			break
		}
	}
	return nil
}

// children lists directories in d, and links that may be such, looking at no more
// than *budget names.
func (d directory) children(budget *int) (children []directory) {
	if info, err := os.Stat(string(d)); *budget <= 0 || err != nil || !info.IsDir() {
		return nil
	}
	f, err := os.Open(string(d))
	if err != nil {
		return nil
	}
	defer f.Close() //nolint:errcheck // it is only read
	entries, _ := f.ReadDir(*budget)
	*budget -= len(entries)
	for _, entry := range entries {
		if entry.IsDir() || entry.Type()&os.ModeSymlink != 0 {
			children = append(children, directory(d.join(entry.Name())))
		}
	}
	return children
}
