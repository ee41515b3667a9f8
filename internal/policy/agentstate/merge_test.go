package agentstate

import (
	"maps"
	"testing"
)

func TestMerge(t *testing.T) {
	for _, c := range []struct{ name, base, ours, theirs, want string }{
		{"a.json", `{"model": 1}`, `{"model": 2}`, `{"model": 1, "hooks": {"x": 1}}`, `{"model": 2, "hooks": {"x": 1}}`},
		{"a.json", "\uFEFF{\"model\": 1,\r\n\"deny\": [1]}", `{"deny": [1], "model": 2}`, `{"model": 1}`, `{"model": 2}`},
		{"a.json", `{"servers": {}}`, `{"servers": {"a": 1}}`, `{"servers": {"b": 1}}`, `{"servers": {"a": 1, "b": 1}}`},
		{"a.json", "", `{"model": 2}`, `{"hooks": 1}`, `{"model": 2, "hooks": 1}`},
		{"a.toml", "model = 1\n", "model = 2\n", "model = 1\nnotify = 1\n", "model = 2\nnotify = 1\n"},
		{"a.toml", "model = 1\n", "model = 1\n[tui]\nx = 1\n", "model = 1\nnotify = 1\n", "model = 1\nnotify = 1\n[tui]\nx = 1\n"},
		{"a.toml", "model = 1\n", "model = 1\neffort = 1\n", "model = 1\n[servers.a]\nx = 1\n", "model = 1\neffort = 1\n[servers.a]\nx = 1\n"},
		{"a.json", `{"model": 1}`, `{"model": 2}`, `{"model": 3}`, ""},
		{"a.json", `{}`, `{"hooks": 1}`, `{"hooks": {"x": 1}}`, ""},
		{"a.json", `{}`, `{"model": `, `{"hooks": 1}`, ""},
		{"a.sh", "a\n", "a\nb\n", "c\na\n", ""},
	} {
		merged, clean := Merge(c.name, []byte(c.base), []byte(c.ours), []byte(c.theirs))
		got, _ := readLeaves(c.name, merged)
		want, _ := readLeaves(c.name, []byte(c.want))
		if clean != (c.want != "") || clean && !maps.Equal(got, want) {
			t.Errorf("%q with %q to %q gave %q (clean: %v), want %q", c.ours, c.base, c.theirs, merged, clean, c.want)
		}
	}
}
