package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// tokens splits text that encoding/json has found valid. It stands in for
// json.Decoder.Token, which would take half the time of planning a large file.
type tokens struct {
	text   []byte // up to the first error of syntax
	at     int
	broken error // that error
}

// token is a bracket, a string, or a bare word: a number, true, false or null.
type token struct {
	kind byte // the first byte
	text string
}

var (
	nonFinite   = regexp.MustCompile(`^(NaN|Infinity)`) // as Python writes them into JSON
	splitNumber = regexp.MustCompile(`^\d,\d$`)
)

func newTokens(data []byte) tokens {
	if json.Valid(data) {
		return tokens{text: data}
	}
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(struct{})))
	end := max(syntax.Offset-1, 0)
	if strings.HasPrefix(syntax.Error(), "unexpected end") {
		return tokens{text: data[:end], broken: syntax}
	}
	return tokens{text: data[:end], broken: explain(syntax, data[:end], data[end:])}
}

// explain names the usual slips in JSON that was typed or exported, given the
// text before and after an error of syntax.
func explain(syntax error, before, after []byte) error {
	afterComma := bytes.HasSuffix(bytes.TrimSpace(before), []byte(","))
	switch next := after[0]; {
	case nonFinite.Match(after):
		return errors.New("NaN and Infinity are not finite numbers")
	case afterComma && (next == ']' || next == '}'):
		return fmt.Errorf("JSON allows no trailing comma before %q; remove it", next)
	case splitNumber.Match(slices.Concat(before[max(len(before)-2, 0):], after[:1])):
		return errors.New("a comma in a number could mean decimals or thousands; use a point or leave it out")
	case next == '#' || bytes.HasPrefix(after, []byte("//")) || bytes.HasPrefix(after, []byte("/*")):
		return errors.New("JSON allows no comments; remove this one")
	case next == '\'':
		return errors.New("JSON puts text in double quotes, not single ones")
	}
	return syntax
}

var separator = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ',': true, ':': true}

// more reports whether the current list or object has another member.
func (t *tokens) more() bool {
	for t.at < len(t.text) && separator[t.text[t.at]] {
		t.at++
	}
	return t.at < len(t.text) && t.text[t.at] != ']' && t.text[t.at] != '}'
}

func (t *tokens) next() (token, error) {
	if t.more(); t.at == len(t.text) {
		return token{}, t.broken
	}
	rest := t.text[t.at:]
	switch rest[0] {
	case '{', '}', '[', ']':
		t.at++
		return token{kind: rest[0]}, nil
	case '"':
		return t.quoted(rest)
	}
	n := bytes.IndexAny(rest, ",]} \t\r\n")
	if n < 0 {
		t.at = len(t.text)
		return token{rest[0], string(rest)}, t.broken
	}
	t.at += n
	return token{rest[0], string(rest[:n])}, nil
}

func (t *tokens) quoted(rest []byte) (token, error) {
	escaped := false
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			escaped = true
			i++
		case '"':
			t.at += i + 1
			if !escaped {
				return token{'"', string(rest[1:i])}, nil
			}
			var text string
			err := json.Unmarshal(rest[:i+1], &text)
			return token{'"', text}, err
		}
	}
	t.at = len(t.text)
	return token{}, t.broken
}

func (t *tokens) line() int { return 1 + bytes.Count(t.text[:t.at], []byte("\n")) }
