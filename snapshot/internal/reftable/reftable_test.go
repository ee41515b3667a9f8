package reftable

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var hashes = []string{"sha1", "sha256"}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReadsWhatGitReads(t *testing.T) {
	for _, hash := range hashes {
		table, err := Parse(sample(t, hash+".ref"), AllLogs)
		if err != nil {
			t.Fatal(err)
		}
		var lines []string
		for name, ref := range table.Refs {
			if ref.ID != "" {
				lines = append(lines, fmt.Sprintf("%x %s\n", ref.ID, name))
			}
			if ref.Peeled != "" {
				lines = append(lines, fmt.Sprintf("%x %s^{}\n", ref.Peeled, name))
			}
		}
		for key, log := range table.Logs {
			lines = append(lines, fmt.Sprintf("%x %s log\n", log.New, key.Ref))
		}
		slices.Sort(lines)
		if got := strings.Join(lines, ""); got != string(sample(t, hash+".txt")) || table.Refs["HEAD"].Target != "refs/heads/main" {
			t.Errorf("with %s, HEAD is %v, and the rest is\n%s", hash, table.Refs["HEAD"], got)
		}
		if part, _ := Parse(sample(t, hash+".ref"), "HEAD"); len(part.Logs) != 1 {
			t.Errorf("the log of HEAD alone is %v", part.Logs)
		}
	}
}

func TestApplyCarriesOutDeletions(t *testing.T) {
	stack, newer, key := New(sha1Size), New(sha1Size), LogKey{"refs/a", 1}
	stack.Refs["refs/a"], stack.Refs["refs/b"], stack.Logs[key] = Ref{ID: "a"}, Ref{ID: "b"}, Log{New: "a"}
	newer.Refs["refs/a"], newer.Logs[key] = Ref{}, Log{}
	if stack.Apply(newer); len(stack.Refs) != 1 || stack.Refs["refs/b"].ID != "b" || len(stack.Logs) != 0 {
		t.Errorf("the stack is %v", stack)
	}
}

// Whatever can be read can be written, and is then read the same.
func FuzzParse(f *testing.F) {
	for _, hash := range hashes {
		data := sample(f, hash+".ref")
		f.Add(data)
		f.Add(data[:len(data)/2])
		table, _ := Parse(data, AllLogs)
		table.Refs["refs/"+strings.Repeat("long", 2000)], table.Logs[LogKey{"refs/gone", 3}] = Ref{}, Log{}
		for _, part := range []Table{*table, {HashSize: table.HashSize, Logs: table.Logs}, {HashSize: table.HashSize, Refs: table.Refs}, {HashSize: table.HashSize}} {
			encoded, err := part.Encode()
			if again, _ := Parse(encoded, AllLogs); err != nil || again == nil || len(again.Refs) != len(part.Refs) || len(again.Logs) != len(part.Logs) {
				f.Fatalf("a table of %d refs and %d logs does not read back: %v", len(part.Refs), len(part.Logs), err)
			}
			f.Add(encoded)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Parse(data, AllLogs)
		if err != nil {
			return
		}
		encoded, err := table.Encode()
		if err != nil {
			return // a record is larger than any block
		}
		if again, err := Parse(encoded, AllLogs); !reflect.DeepEqual(table, again) {
			t.Fatalf("%v reads back as %v (%v)", table, again, err)
		}
	})
}
