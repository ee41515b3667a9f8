package json5

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a": [1, -2.5e3, null, "\ud83d\ude00\n"]}`, "// c\n{a: 'b\\\n', /* d */ e: [0x1,],}", strings.Repeat("[", 5000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		document := `{"a": ` + text + "}"
		if node, err := Parse(document); err == nil {
			node.Canonical()
		} else if json.Valid([]byte(document)) && len(text) < 100 {
			t.Fatalf("JSON is refused: %v", err)
		}
		if node, err := Parse(`{"a": ` + Quote(text) + "}"); err != nil || utf8.ValidString(text) && node.At("a").Text() != text {
			t.Fatalf("%s does not read back (%v)", Quote(text), err)
		}
	})
}
