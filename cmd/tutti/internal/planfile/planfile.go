// Package planfile reads a planner's problem from JSON or YAML.
package planfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tutti-hpc/tutti/planner"
)

// These are below the limits on JSON because each key and value of a parsed
// YAML file takes some 250 bytes of memory.
const (
	maxYAMLSize  = 16 * planner.MiB
	maxYAMLNodes = 4_000_000
)

// Read reads the problem in a file of the given name. What is neither named
// .json nor valid JSON is read as YAML.
func Read(r io.Reader, name string) (planner.Problem, error) {
	if strings.EqualFold(filepath.Ext(name), ".json") {
		return planner.ReadProblem(r)
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(planner.MaxFileSize)+1))
	if err == nil && !json.Valid(data) {
		data, err = fromYAML(data)
	}
	if err != nil {
		return planner.Problem{}, err
	}
	return planner.ReadProblem(bytes.NewReader(data))
}

// fromYAML rewrites YAML as JSON with each value on its original line, so that
// the planner's errors point into the YAML. Scalars all become strings: the
// planner knows which are numbers, and a table named 007 or no keeps its name.
func fromYAML(data []byte) ([]byte, error) {
	if len(data) > int(maxYAMLSize) {
		return nil, fmt.Errorf("the file is larger than the limit of %v for YAML (%v for JSON)", maxYAMLSize, planner.MaxFileSize)
	}
	if mostNodes(data) > maxYAMLNodes {
		return nil, fmt.Errorf("the file has more keys and values than the limit of about %d for YAML; give it as JSON", maxYAMLNodes)
	}
	w := &writer{line: 1}
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return w.Bytes(), nil
		case err != nil && bytes.Contains(data, []byte("\n\t")):
			return nil, fmt.Errorf("%w (YAML is indented with spaces, not tabs)", err)
		case err != nil:
			return nil, err
		case isNull(document.Content[0]):
		case w.Len() > 0:
			return nil, fmt.Errorf("line %d: a second document starts here; a file holds one problem", document.Line)
		default:
			if err := w.node(document.Content[0], 0); err != nil {
				return nil, err
			}
		}
	}
}

// mostNodes bounds the nodes that parsing would make, since the parser cannot be
// stopped once it has begun. Each needs some punctuation to announce it.
func mostNodes(data []byte) (nodes int) {
	bare := 0 // what the entry in hand adds if it turns out to have no colon
	for i, c := range data {
		switch c {
		case ':', '?':
			nodes, bare = nodes+2, 0
		case '[':
			nodes, bare = nodes+bare+1, 0
		case '{':
			nodes, bare = nodes+bare, 2
		case ',':
			nodes, bare = nodes+bare+1, 1
		case '}':
			nodes, bare = nodes+bare, 0
		case '#':
			nodes++
		case '-':
			if inWord := i+1 < len(data) && data[i+1] > ' ' && data[i+1] <= '~'; !inWord {
				nodes++
			}
		}
	}
	return nodes + bare
}

// blank is written as {}, and the planner knows for which keys that will do.
var blank = &yaml.Node{Kind: yaml.MappingNode}

func isBlank(n *yaml.Node) bool { return isNull(n) && n.Value == "" }

// splitNumber reports whether a comma in a number has made a key of its end, as
// in {rows: 1,000}.
func splitNumber(before, key, value *yaml.Node) bool {
	return isBlank(value) && before.Kind == yaml.ScalarNode && before.Line == key.Line && digitsAtComma.MatchString(before.Value+","+key.Value)
}

var digitsAtComma = regexp.MustCompile(`^[\d.]+,\d`)

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

type writer struct {
	bytes.Buffer
	line, visits int
}

// visit stops aliases that contain themselves or multiply without end.
func (w *writer) visit(n *yaml.Node, depth int) error {
	if w.visits++; depth > 64 || w.visits > int(planner.MaxFileSize)/4 || w.Len() > int(planner.MaxFileSize) {
		return fmt.Errorf("line %d: with its aliases written out, the file is too deep or above the limit of %v", n.Line, planner.MaxFileSize)
	}
	return nil
}

func (w *writer) node(n *yaml.Node, depth int) error {
	if err := w.visit(n, depth); err != nil {
		return err
	}
	for ; w.line < n.Line; w.line++ {
		w.WriteByte('\n')
	}
	switch {
	case n.Kind == yaml.AliasNode:
		return w.node(n.Alias, depth+1)
	case n.Kind == yaml.SequenceNode:
		return w.join(n.Content, "[,,]", depth)
	case n.Kind == yaml.MappingNode:
		pairs, err := w.pairs(n, depth)
		if err != nil {
			return err
		}
		return w.join(pairs, "{:,}", depth)
	case isNull(n):
		w.WriteString("null")
		return nil
	}
	text, err := json.Marshal(n.Value)
	w.Write(text)
	return err
}

// join writes nodes between the first and last of marks, parted by the middle two in turn.
func (w *writer) join(nodes []*yaml.Node, marks string, depth int) error {
	w.WriteByte(marks[0])
	for i, n := range nodes {
		if i > 0 {
			w.WriteByte(marks[2-i%2])
		}
		if err := w.node(n, depth+1); err != nil {
			return err
		}
	}
	w.WriteByte(marks[3])
	return nil
}

// pairs returns a mapping's keys and values in turn, then those it merges with <<.
func (w *writer) pairs(n *yaml.Node, depth int) (pairs []*yaml.Node, err error) {
	var merged []*yaml.Node
	keys := map[string]bool{}
	w.visits += len(n.Content)
	for i := 0; i < len(n.Content); i += 2 {
		switch key, value := n.Content[i], n.Content[i+1]; {
		case key.Kind != yaml.ScalarNode || isNull(key):
			return nil, fmt.Errorf("line %d: a key must be plain text", key.Line)
		case i > 0 && splitNumber(n.Content[i-1], key, value):
			return nil, fmt.Errorf("line %d: %s: the comma after %.40s could mean decimals or thousands; use a point or leave it out",
				key.Line, n.Content[i-2].Value, n.Content[i-1].Value)
		case key.ShortTag() != "!!merge":
			if isBlank(value) {
				value = blank
			}
			pairs, keys[key.Value] = append(pairs, key, value), true
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		if source.Kind == yaml.AliasNode {
			source = source.Alias
		}
		if source.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: << can merge only keys with values", n.Line)
		}
		if err := w.visit(source, depth); err != nil {
			return nil, err
		}
		inherited, err := w.pairs(source, depth+1)
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(inherited); i += 2 {
			if key := inherited[i].Value; !keys[key] {
				pairs, keys[key] = append(pairs, inherited[i], inherited[i+1]), true
			}
		}
	}
	return pairs, nil
}
