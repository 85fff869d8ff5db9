package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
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

// nonFinite matches the words that Python writes into JSON.
var nonFinite = regexp.MustCompile(`^(NaN|Infinity)`)

func newTokens(data []byte) tokens {
	if json.Valid(data) {
		return tokens{text: data}
	}
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(struct{})))
	end := max(syntax.Offset-1, 0)
	if nonFinite.Match(data[end:]) {
		return tokens{text: data[:end], broken: errors.New("NaN and Infinity are not finite numbers")}
	}
	return tokens{text: data[:end], broken: syntax}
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
