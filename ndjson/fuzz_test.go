package ndjson_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/xlog/xlog/ndjson"
)

// The fuzzer's text gets a true checksum, or it would never reach the parser.
func FuzzDecode(f *testing.F) {
	contents, _, _ := strings.Cut(vector, `,"_crc"`)
	f.Add(contents)
	f.Add(`{"_tx":7,"_ts":"2026-01-02T12:00:00Z","ops":[{"_op":"put","_id":"\n","_v":1,"doc":{}},{"_op":"del","_id":"b","_v":0}]`)
	f.Fuzz(func(t *testing.T, contents string) {
		line := sealed(contents)
		r, err := ndjson.Decode(line)
		if err != nil {
			return
		}
		if !json.Valid(line) || !utf8.Valid(line) {
			t.Fatalf("accepted %q", line)
		}
		if strings.Count(contents, "{")+strings.Count(contents, "[") <= ndjson.MaxDepth {
			roundTrip(t, r)
		}
	})
}

const sampleDoc = "{ \"a\": [1.0e-3, -0, true, null, \"\\u00e9\\n\u2028 and a longer run\"], \"b\": {} }"

var escaper = strings.NewReplacer("\u0085", `\u0085`, "\u2028", `\u2028`, "\u2029", `\u2029`)

func agreeWithEncodingJSON(t *testing.T, doc string) {
	var want bytes.Buffer
	valid := json.Compact(&want, []byte(doc)) == nil && utf8.ValidString(doc) && want.Bytes()[0] == '{'
	line, err := ndjson.Encode(nil, record(put(doc)))
	switch {
	case err == nil && !valid:
		t.Fatalf("accepted %q", doc)
	case err == nil:
		if r, err := ndjson.Decode(line); err != nil || string(r.Changes[0].Doc) != escaper.Replace(want.String()) {
			t.Fatalf("got %q, %v; want %q in it", line, err, want.String())
		}
	case valid && !strings.Contains(err.Error(), "surrogate") && !strings.Contains(err.Error(), "nesting"):
		t.Fatalf("refused %q: %v", doc, err)
	}
}

func TestEveryChangedByteIsJudgedAsEncodingJSONDoes(t *testing.T) {
	for i := range len(sampleDoc) {
		agreeWithEncodingJSON(t, sampleDoc[:i])
		agreeWithEncodingJSON(t, sampleDoc[:i]+sampleDoc[i+1:])
		for b := range 256 {
			agreeWithEncodingJSON(t, sampleDoc[:i]+string([]byte{byte(b)})+sampleDoc[i+1:])
		}
	}
}

func FuzzDocumentsAgreeWithEncodingJSON(f *testing.F) {
	f.Add(sampleDoc)
	f.Fuzz(agreeWithEncodingJSON)
}

func FuzzParseChanges(f *testing.F) {
	f.Add([]byte(`{"doc": {"a": [1]}, "_v": 1, "_id": "a", "_op": "put"}`))
	f.Add([]byte(`{"ops":[{"_op":"del","_id":"\u00e9","_v":2},{"_op":"del","_id":"b","_v":0}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		changes, err := ndjson.ParseChanges(text)
		if err != nil {
			return
		}
		if !json.Valid(text) {
			t.Fatalf("accepted %q", text)
		}
		roundTrip(t, record(changes...))
	})
}
