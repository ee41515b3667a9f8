package chain

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"clawrun/internal/api"
	"clawrun/internal/team/bucket"
)

const testURL = "s3://team/record"

var errInjected = errors.New("injected fault")

// memory is a bucket that can be tampered with. onPut, if set, returns what a Put stores, or nil, and its result.
type memory struct {
	sync.Mutex
	objects map[string][]byte
	onPut   func(data []byte) ([]byte, error)
	refused string
	calls   int
	written []string
}

func newMemory() *memory { return &memory{objects: map[string][]byte{}} }

func (m *memory) Put(_ context.Context, name string, data []byte) (err error) {
	m.Lock()
	defer m.Unlock()
	if m.calls++; m.onPut != nil {
		data, err = m.onPut(data)
	}
	if data != nil {
		m.objects[name], m.written = bytes.Clone(data), append(m.written, name)
	}
	return err
}

func (m *memory) Get(_ context.Context, name string, limit int64) ([]byte, error) {
	m.Lock()
	defer m.Unlock()
	m.calls++
	switch data, ok := m.objects[name]; {
	case !ok:
		return nil, fs.ErrNotExist
	case name == m.refused:
		return nil, fs.ErrPermission
	case int64(len(data)) > limit:
		return nil, bucket.ErrTooLarge
	default:
		return bytes.Clone(data), nil
	}
}

func (m *memory) List(_ context.Context, folder, after string) iter.Seq2[bucket.Object, error] {
	m.Lock()
	defer m.Unlock()
	m.calls++
	objects := maps.Clone(m.objects)
	return func(yield func(bucket.Object, error) bool) {
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			if strings.HasPrefix(name, folder+"/") && name > after && !yield(bucket.Object{Name: name, Size: int64(len(objects[name]))}, nil) {
				return
			}
		}
	}
}

func (m *memory) Delete(_ context.Context, name string) error {
	m.Lock()
	defer m.Unlock()
	delete(m.objects, name)
	return nil
}

func (m *memory) clone() *memory { return &memory{objects: maps.Clone(m.objects)} }

func (m *memory) remove(prefix string) {
	maps.DeleteFunc(m.objects, func(name string, _ []byte) bool { return strings.HasPrefix(name, prefix) })
}

// rewrite edits a segment's records as someone without the key could.
func (m *memory) rewrite(t *testing.T, name string, edit func([][]byte) [][]byte) {
	t.Helper()
	parts := bytes.SplitAfterN(m.objects[name], []byte("\n"), 4)
	plain, err := decompress(parts[3], maxSegmentCost)
	must(t, err)
	parts[3] = compress(bytes.Join(edit(slices.Collect(bytes.Lines(plain))), nil))
	m.objects[name] = bytes.Join(parts, nil)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testKey(t testing.TB, name string) ssh.Signer {
	t.Helper()
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed([]byte(digest([]byte(name))[:32])))
	must(t, err)
	return signer
}

func openAt(t testing.TB, dir, name string) *Writer {
	t.Helper()
	w, err := OpenWriter(dir, name, testKey(t, name))
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

// next returns records for a writer. Record 3 of the device ann is the operation ann3.
func next(w *Writer, n int) (made []Record) {
	for i := range uint64(n) {
		made = append(made, Record{Operation: api.Operation{ID: fmt.Sprint(w.name, w.head.Count+i), Command: "true"}})
	}
	return made
}

func send(t *testing.T, w *Writer, b bucket.Bucket) Sent {
	t.Helper()
	sent, err := w.Send(t.Context(), b, Target{URL: testURL})
	must(t, err)
	return sent
}

// grow appends and sends a segment of each size.
func grow(t *testing.T, w *Writer, b bucket.Bucket, sizes ...int) {
	t.Helper()
	for _, size := range sizes {
		must(t, w.Append(next(w, size), nil))
		send(t, w, b)
	}
}

func readAll(t *testing.T, b bucket.Bucket, device string) (all []Record, err error) {
	t.Helper()
	err = Read(t.Context(), b, device, Head{}, func(_ Head, more []Record) error {
		all = append(all, more...)
		return nil
	})
	return all, err
}

// check runs a checker, by default on a machine that has seen nothing.
func check(t *testing.T, c Checker) api.TeamChecked {
	t.Helper()
	if c.URL = testURL; c.Dir == "" {
		c.Dir = t.TempDir()
	}
	checked, err := c.Check(t.Context())
	must(t, err)
	return checked
}

// wantProblems compares each problem's kind, device, first record, count and operation, where it has them.
func wantProblems(t *testing.T, checked api.TeamChecked, want string) {
	t.Helper()
	var got []string
	for _, p := range checked.Problems {
		place := ""
		if p.Record != nil {
			place = fmt.Sprint(*p.Record, "+", p.Records)
		}
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(p.Kind, p.Device, place, p.Operation)), " "))
	}
	if strings.Join(got, "; ") != want || checked.OK != (want == "") {
		t.Fatalf("got %q, want %q\n%+v", got, want, checked.Problems)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}
