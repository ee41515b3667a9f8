package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

// The second holds the magic, and the fourth is longer than Read's first guess.
var payloads = [][]byte{[]byte("first"), []byte("a " + magic + " inside"), {}, bytes.Repeat([]byte("long"), 260), []byte("last")}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// replay opens the log at path, and returns its records, each of which Read must agree with.
func replay(t testing.TB, path string, known Head) (j *Journal, records []Record) {
	t.Helper()
	j, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, j.Close()) })
	must(t, j.Replay(Head{}, known, func(record Record) error {
		record.Payload = bytes.Clone(record.Payload)
		records = append(records, record)
		return nil
	}))
	for _, record := range records {
		if again, err := j.Read(record.Offset); (err == nil) != (record.Payload != nil) || !bytes.Equal(again, record.Payload) {
			t.Fatalf("at %d, Replay gives %q and Read gives %q, %v", record.Offset, record.Payload, again, err)
		}
	}
	return j, records
}

func fileOf(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "journal")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

// written returns a log of payloads, and its head before each and after the last.
func written(t testing.TB, payloads ...[]byte) (data []byte, heads []Head) {
	t.Helper()
	j, _ := replay(t, fileOf(t, nil), Head{})
	for _, payload := range payloads {
		heads = append(heads, j.Head())
		_, err := j.Append(payload)
		must(t, err)
	}
	data, err := os.ReadFile(j.path)
	must(t, err)
	return data, append(heads, j.Head())
}

// tornBeforeMagic returns a frame without its last byte, which is the one that every frame starts with.
func tornBeforeMagic() []byte {
	for i := 0; ; i++ {
		frame, _ := Head{}.frame([]byte(strconv.Itoa(i)))
		if torn, found := bytes.CutSuffix(frame, []byte(magic[:1])); found {
			return torn
		}
	}
}

func FuzzAppendAfterAnything(f *testing.F) {
	valid, _ := written(f, payloads...)
	for _, data := range [][]byte{nil, valid, valid[:len(valid)-1], valid[:headerSize], valid[1:], []byte(magic + "\xff\xff\xff\xff"), tornBeforeMagic()} {
		f.Add(data, []byte("next"))
	}
	f.Fuzz(func(t *testing.T, data, payload []byte) {
		path := fileOf(t, data)
		j, before := replay(t, path, Head{})
		for _, record := range before {
			if frame, _ := (Head{Hash: record.previous}).frame(record.Payload); !bytes.HasPrefix(data[record.Offset:], frame) {
				t.Fatalf("no frame of %q is at %d", record.Payload, record.Offset)
			}
		}
		offset, err := j.Append(payload)
		must(t, err)
		_, after := replay(t, path, j.Head())
		want := slices.Concat(before, []Record{{Offset: offset, Payload: payload}})
		if !slices.EqualFunc(after, want, func(a, b Record) bool {
			return a.Offset == b.Offset && a.Break == b.Break && bytes.Equal(a.Payload, b.Payload)
		}) {
			t.Fatalf("got %+v, want %+v", after, want)
		}
	})
}

func FuzzSplice(f *testing.F) {
	valid, heads := written(f, payloads...)
	for _, head := range heads {
		f.Add(uint16(head.Size), uint16(0), valid[:headerSize])
		f.Add(uint16(head.Size), uint16(0), valid[:heads[1].Size])
		f.Add(uint16(head.Size+4), uint16(4), []byte("\xff\xff\xff\xff"))
		f.Add(uint16(head.Size+9), uint16(len(valid)), []byte{})
	}
	f.Fuzz(func(t *testing.T, at, removed uint16, inserted []byte) {
		start := min(int64(at), int64(len(valid)))
		end := min(start+int64(removed), int64(len(valid)))
		_, records := replay(t, fileOf(t, slices.Concat(valid[:start], inserted, valid[end:])), heads[len(payloads)])
		seen, next := map[int]bool{}, 0
		for _, record := range records {
			i := len(payloads) // the break that stands for a lost end
			if record.Payload != nil {
				i = slices.IndexFunc(payloads, func(payload []byte) bool { return bytes.Equal(payload, record.Payload) })
			}
			if i < 0 {
				t.Fatalf("%q was never written", record.Payload)
			} else if record.Break != (i != next) {
				t.Fatalf("record %d comes in the place of %d, and Break is %t", i, next, record.Break)
			}
			seen[i], next = true, i+1
		}
		for i := range payloads {
			if untouched := heads[i+1].Size <= start || heads[i].Size >= end; untouched && !seen[i] {
				t.Errorf("record %d is lost, though it was not touched", i)
			}
		}
		if seen[len(payloads)-1] == seen[len(payloads)] {
			t.Errorf("want either the last record or a break in its place, got %v", seen)
		}
	})
}
