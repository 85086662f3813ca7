package corpus

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/xlog/xlog/internal/mp"
)

// readLines decodes each line of path, or of path.gz.
func readLines[Line any](tb testing.TB, path string) []Line {
	tb.Helper()
	data, err := os.ReadFile(path)
	var r io.Reader = bytes.NewReader(data)
	if errors.Is(err, fs.ErrNotExist) {
		if data, err = os.ReadFile(path + ".gz"); err == nil {
			r, err = gzip.NewReader(bytes.NewReader(data))
		}
	}
	if err != nil {
		tb.Fatal(err)
	}
	dec := json.NewDecoder(r)
	dec.DisallowUnknownFields()
	var lines []Line
	for {
		var line Line
		if err := dec.Decode(&line); errors.Is(err, io.EOF) {
			return lines
		} else if err != nil {
			tb.Fatalf("%s: line %d: %v", path, len(lines)+1, err)
		}
		lines = append(lines, line)
	}
}

// UnmarshalJSON reads a value in the encoding of the dumps.
func (v *Value) UnmarshalJSON(b []byte) (err error) {
	switch b[0] {
	case 'n':
		*v = Value{Kind: mp.Nil}
	case 't', 'f':
		*v = Value{Kind: mp.Bool, Text: string(b)}
	case '"':
		*v = Value{Kind: mp.Str}
		err = json.Unmarshal(b, &v.Text)
	case '[':
		*v = Value{Kind: mp.Array}
		err = json.Unmarshal(b, &v.Items)
	case '{':
		var t tagged
		if err = json.Unmarshal(b, &t); err == nil {
			*v, err = t.value()
		}
	default:
		if *v = integer(string(b)); strings.ContainsAny(v.Text, ".eE") {
			err = fmt.Errorf("%s is not an integer", b)
		}
	}
	return err
}

// tagged holds the values that JSON has no form for.
type tagged struct {
	F32   *string    `json:"$f32"`
	F64   *string    `json:"$f64"`
	Float *string    `json:"$float"`
	Str   *string    `json:"$str"`
	Bin   *string    `json:"$bin"`
	Map   [][2]Value `json:"$map"`
	Ext   *int8      `json:"$ext"`
	Text  string     `json:"text"`
	Hex   string     `json:"hex"`
}

func (t tagged) value() (Value, error) {
	switch {
	case t.F32 != nil:
		return parseFloat(mp.Float32, *t.F32)
	case t.F64 != nil:
		return parseFloat(mp.Float64, *t.F64)
	case t.Float != nil:
		return parseFloat(mp.Float64, *t.Float)
	case t.Str != nil:
		return parseHex(Value{Kind: mp.Str}, *t.Str)
	case t.Bin != nil:
		return parseHex(Value{Kind: mp.Bin}, *t.Bin)
	case t.Ext != nil:
		return parseHex(Value{Kind: mp.Ext, ExtType: *t.Ext, ExtText: t.Text}, t.Hex)
	case t.Map != nil:
		v := Value{Kind: mp.Map}
		for _, pair := range t.Map {
			v.Items = append(v.Items, pair[:]...)
		}
		return v, nil
	}
	return Value{}, errors.New("an object with no known tag")
}

func parseFloat(kind mp.Kind, text string) (Value, error) {
	f, err := strconv.ParseFloat(text, 64)
	return Value{Kind: kind, Float: f}, err
}

func parseHex(v Value, text string) (Value, error) {
	b, err := hex.DecodeString(text)
	v.Text = string(b)
	return v, err
}
