package json5

import (
	"encoding/json"
	"strings"
	"testing"
)

// An edit adds just its value, keeps strict JSON strict, and is undone by removing that value.
func FuzzEdit(f *testing.F) {
	for _, seed := range []string{
		"{}", "{\n}\n", `{"a":1}`, "{\n  \"a\": [1, 2]\n}", "\ufeff{\r\n\t'a': 0x1F, // x\r\n}", "{a: 1 // }\n}", "{ /* only */ }", "{// c\n}",
		"{a: 'it\\'s', b: {c: [],},}", `{"a": 1, "a": 2}`, `{"a": "\ud83d\ude00 // no"}`, "", "// nothing", "[]", "{a 1}", "{a: tru}", "{a: 1} x", "{a: 1,,}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := Open(text)
		strict := json.Valid([]byte(text))
		if err != nil || d.At("new") != nil {
			if err != nil && strict && strings.HasPrefix(text, "{") && len(text) < 200 {
				t.Fatal("JSON was refused:", err)
			}
			return
		}
		before := d.Canonical()
		const value = `{"long": "enough to be written on several lines", "list": [1, 2, 3]}`
		if d.Append([]string{"new", "list"}, value) != nil || d.Append([]string{"new", "list"}, "2") != nil ||
			d.At("new").Canonical() != Canonical(`{"list": [`+value+`, 2]}`) || strict && !json.Valid([]byte(d.Text)) {
			t.Fatalf("the edit gave %s", d.Text)
		}
		if d.Remove(d.Node, d.At("new")) != nil || d.Canonical() != before ||
			strings.TrimSpace(text) != "" && len(d.Items) > 0 && strings.Join(strings.Fields(d.Text), "") != strings.Join(strings.Fields(text), "") {
			t.Fatalf("taking it back gave %q", d.Text)
		}
	})
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\n a: 1\n b: 2}": "line 3: a comma or }", "{\n\na: }": "line 3: a value", "[]": "line 1: an object", "{} {}": "line 1: the end", "{a: 'open}": "line 1: a value",
	} {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}
