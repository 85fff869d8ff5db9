// Package strictjson reads JSON into structs and refuses what encoding/json
// lets pass: unknown, repeated or missing keys, and text after the end. Every
// error names its line and the path to its value.
//
// A field's key is the name in its json tag, or that in its alias tag. The tag
// strict:"required" makes the key compulsory, and strict:"positive" refuses an
// explicit zero where zero would stand for a default. Scalars are read from their
// text, so "8" is a number and 8 is a name where one is wanted. No number may
// be negative. The keys of an embedded struct are all optional.
//
// Null counts as absent. So does {} for a list or free text, while for a number
// or a choice among names it is a value that was left blank.
package strictjson

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Decode fills dst from UTF-8 data that holds at most maxItems list items and
// map entries in all.
func Decode[T any](dst *T, data []byte, maxItems int) error {
	if !utf8.Valid(data) {
		return fmt.Errorf("line %d: the text is not UTF-8; save the file as UTF-8", firstInvalidLine(data))
	}
	d := &decoder{tokens: newTokens(data), fields: map[reflect.Type][]field{}, maxItems: maxItems}
	present, err := d.value(reflect.ValueOf(dst).Elem())
	if err == nil && !present || len(bytes.TrimSpace(data)) == 0 {
		return errors.New("the file is empty")
	}
	if err == nil && d.broken != nil {
		d.at, err = len(d.text), errors.New("more text follows the closing brace")
	}
	if err == nil {
		return nil
	}
	if len(d.path) == 0 {
		return fmt.Errorf("line %d: %w", d.line(), err)
	}
	slices.Reverse(d.path)
	return fmt.Errorf("line %d: %s: %w", d.line(), strings.TrimPrefix(strings.Join(d.path, ""), "."), err)
}

func firstInvalidLine(data []byte) (n int) {
	for line := range bytes.Lines(data) {
		if n++; !utf8.Valid(line) {
			break
		}
	}
	return n
}

type decoder struct {
	tokens
	fields          map[reflect.Type][]field
	items, maxItems int
	path            []string // to the error, innermost first
}

type field struct {
	key, alias, rule string
	index            []int
}

// value reads the next value into v, and reports false for null.
func (d *decoder) value(v reflect.Value) (present bool, err error) {
	token, err := d.next()
	if err != nil || token.kind == 'n' {
		return false, err
	}
	if token.kind == '{' && v.Kind() != reflect.Struct && v.Kind() != reflect.Map && !d.more() {
		if _, err = d.next(); err == nil && v.Kind() != reflect.Slice && v.Type() != reflect.TypeFor[string]() {
			err = errors.New("is blank; give a value or leave the key out")
		}
		return false, err
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.Struct, reflect.Map:
		if token.kind != '{' {
			return true, mismatch("keys with values", token)
		}
		if v.Kind() == reflect.Map {
			return true, d.entries(v)
		}
		return true, d.object(v)
	case reflect.Slice, reflect.Array:
		if token.kind != '[' {
			return true, mismatch("a list", token)
		}
		return true, d.list(v)
	}
	if v.Kind() == reflect.Bool {
		if token.kind != 't' && token.kind != 'f' {
			return true, mismatch("true or false", token)
		}
		v.SetBool(token.kind == 't')
		return true, nil
	}
	if !strings.ContainsRune("{[tf", rune(token.kind)) {
		return true, scalar(v, token.text)
	}
	if v.Kind() == reflect.String {
		return true, mismatch("text", token)
	}
	return true, mismatch("a number", token)
}

func mismatch(want string, got token) error {
	switch got.kind {
	case '{':
		return fmt.Errorf("expected %s, found keys with values", want)
	case '[':
		return fmt.Errorf("expected %s, found a list", want)
	}
	return fmt.Errorf("expected %s, found %.40q", want, got.text)
}

func scalar(v reflect.Value, text string) error {
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(text))
	}
	if v.Kind() == reflect.String {
		v.SetString(text)
		return nil
	}
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil && strings.Contains(text, ","):
		return fmt.Errorf("the comma in %.40q could mean decimals or thousands; use a point or leave it out", text)
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
		return fmt.Errorf("%.40q is not a finite number", text)
	case n < 0:
		return fmt.Errorf("%.40s is negative", text)
	case v.CanFloat():
		v.SetFloat(n)
	case n != math.Trunc(n):
		return fmt.Errorf("%.40s is not a whole number", text)
	case n >= 1<<53 || v.CanInt() && v.OverflowInt(int64(n)) || v.CanUint() && v.OverflowUint(uint64(n)):
		return fmt.Errorf("%.40s is too large", text)
	default:
		v.Set(reflect.ValueOf(int64(n)).Convert(v.Type()))
	}
	return nil
}

func (d *decoder) fieldsOf(t reflect.Type) []field {
	if _, known := d.fields[t]; !known {
		for _, f := range reflect.VisibleFields(t) {
			if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" {
				rule := f.Tag.Get("strict")
				if len(f.Index) > 1 {
					rule = ""
				}
				d.fields[t] = append(d.fields[t], field{key, f.Tag.Get("alias"), rule, f.Index})
			}
		}
	}
	return d.fields[t]
}

func (d *decoder) object(v reflect.Value) error {
	fields := d.fieldsOf(v.Type())
	var seen, given uint64
	for d.more() {
		key, err := d.key()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == key || f.alias == key && key != "" })
		if i < 0 {
			return unknownKey(key, fields)
		}
		if seen&(1<<i) != 0 {
			return fmt.Errorf("key %q is repeated", fields[i].key)
		}
		seen |= 1 << i
		dst := v.FieldByIndex(fields[i].index)
		present, err := d.value(dst)
		if err == nil && present && fields[i].rule == "positive" && dst.IsZero() {
			err = errors.New("must be above zero")
		}
		if err != nil {
			d.path = append(d.path, "."+key)
			return err
		}
		if present {
			given |= 1 << i
		}
	}
	if _, err := d.next(); err != nil {
		return err
	}
	for i, f := range fields {
		if f.rule == "required" && given&(1<<i) == 0 {
			return fmt.Errorf("key %q is missing", f.key)
		}
	}
	return nil
}

func (d *decoder) key() (string, error) {
	token, err := d.next()
	return token.text, err
}

func unknownKey(key string, fields []field) error {
	known := make([]string, len(fields))
	for i, f := range fields {
		known[i] = f.key
	}
	return fmt.Errorf("unknown key %.40q; the keys here are %s", key, strings.Join(known, ", "))
}

// item reads a member of a list or map, which may not be null.
func (d *decoder) item(v reflect.Value) error {
	if d.items++; d.items > d.maxItems {
		return fmt.Errorf("the file's lists have more items than the limit of %d", d.maxItems)
	}
	present, err := d.value(v)
	if err == nil && !present {
		return errors.New("the item is empty")
	}
	return err
}

func (d *decoder) list(v reflect.Value) error {
	n := 0
	for ; d.more(); n++ {
		if v.Kind() == reflect.Slice {
			v.Grow(1)
			v.SetLen(n + 1)
		} else if n == v.Len() {
			return fmt.Errorf("expected %d items, found more", n)
		}
		if err := d.item(v.Index(n)); err != nil {
			d.path = append(d.path, fmt.Sprintf("[%d]%s", n, nameOf(v.Index(n))))
			return err
		}
	}
	if _, err := d.next(); err != nil || n == v.Len() {
		return err
	}
	return fmt.Errorf("expected %d items, found %d", v.Len(), n)
}

// nameOf helps to find an item in a file that is all on one line.
func nameOf(v reflect.Value) string {
	if v.Kind() == reflect.Struct {
		if name := v.FieldByName("Name"); name.IsValid() && name.String() != "" {
			return fmt.Sprintf("(%q)", name.String())
		}
	}
	return ""
}

func (d *decoder) entries(v reflect.Value) error {
	v.Set(reflect.MakeMap(v.Type()))
	for d.more() {
		key, err := d.key()
		if err != nil {
			return err
		}
		if v.MapIndex(reflect.ValueOf(key)).IsValid() {
			return fmt.Errorf("key %q is repeated", key)
		}
		item := reflect.New(v.Type().Elem()).Elem()
		if err := d.item(item); err != nil {
			d.path = append(d.path, fmt.Sprintf("[%q]", key))
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key), item)
	}
	_, err := d.next()
	return err
}
