// Package docs checks the manual against the code.
package docs

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

var (
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")
	anyCode = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	indent  = regexp.MustCompile(`(?m)^[ \t]+`)
	notWord = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func pages(t *testing.T) []string {
	paths, err := filepath.Glob("*.md")
	require.NoError(t, err)
	return append(paths, "../README.md")
}

// A block is a whole file, which must compile, or an excerpt of one that does.
func TestCodeCompiles(t *testing.T) {
	var sources strings.Builder
	require.NoError(t, filepath.WalkDir("..", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && (d.Name() == "testdata" || path != ".." && d.Name()[0] == '.') {
			return fs.SkipDir
		}
		if filepath.Ext(path) == ".go" {
			sources.WriteString(indent.ReplaceAllString(read(t, path), ""))
		}
		return err
	}))
	for _, page := range pages(t) {
		for _, match := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			code := match[1]
			switch {
			case strings.Contains(sources.String(), indent.ReplaceAllString(code, "")):
			case !strings.HasPrefix(code, "package "):
				t.Errorf("%s: no source file has this excerpt:\n%s", page, code)
			case testjob.HasMPI() || !strings.Contains(code, `tutti/mpi"`):
				file := filepath.Join(t.TempDir(), "main.go")
				require.NoError(t, os.WriteFile(file, []byte(code), 0o600))
				output, err := exec.CommandContext(t.Context(), "go", "vet", file).CombinedOutput()
				assert.NoError(t, err, "%s:\n%s", page, output)
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(anyCode.ReplaceAllString(read(t, page), ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); !assert.NoError(t, err, page) || anchor == "" {
				continue
			}
			var anchors []string
			for _, h := range heading.FindAllStringSubmatch(read(t, target), -1) {
				anchors = append(anchors, strings.ReplaceAll(notWord.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, anchor, "%s links to %s", page, target)
		}
	}
}
