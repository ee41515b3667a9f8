package chain

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"strings"
	"testing"
)

func TestSendCostsWhatIsNew(t *testing.T) {
	m, w := newMemory(), openAt(t, t.TempDir(), "ann")
	calls := func(added int) int {
		must(t, w.Append(next(w, added), nil))
		m.calls, m.written = 0, nil
		if sent := send(t, w, m); sent.Records != added || len(m.written) != 2*added {
			t.Fatalf("%d new records: sent %+v, and wrote %q", added, sent, m.written)
		}
		return m.calls
	}
	grow(t, w, m, 1, 1)
	idle, one := calls(0), calls(1)
	grow(t, w, m, 1, 1, 1, 1, 1, 1)
	if calls(0) != idle || calls(1) != one {
		t.Error("the cost grows with the chain")
	}
	other := newMemory()
	if sent, err := w.Send(t.Context(), other, Target{URL: "file:///other"}); err != nil || len(sent.Warnings) > 0 || !maps.EqualFunc(m.objects, other.objects, bytes.Equal) {
		t.Errorf("a second bucket differs: %+v, %v", sent, err)
	}
}

func TestARestoredOrCopiedStateIsRefused(t *testing.T) {
	for _, appended := range []int{0, 1, 2, 5} {
		for _, headless := range []bool{false, true} {
			m, dir, backup := newMemory(), t.TempDir(), t.TempDir()
			w := openAt(t, dir, "ann")
			grow(t, w, m, 2)
			must(t, os.CopyFS(backup, os.DirFS(dir)))
			if grow(t, w, m, 2); headless {
				m.remove("heads/")
			}
			twin := openAt(t, backup, "ann")
			must(t, twin.Append(next(twin, appended), []byte("cursor")))
			m.written = nil
			_, err := twin.Send(t.Context(), m, Target{URL: testURL})
			if wantError(t, err, twin.local.own()); !errors.Is(err, ErrDiverged) || m.written != nil {
				t.Fatalf("got %v, and wrote %q", err, m.written)
			}

			must(t, twin.Close())
			must(t, os.RemoveAll(twin.local.own()))
			if twin = openAt(t, backup, "ann"); twin.device == w.device || twin.Cursor() != nil {
				t.Fatal("the remedy did not start a new device")
			}
			grow(t, twin, m, 1)
		}
	}
}

func TestALossIsRepairedAndStaysKnown(t *testing.T) {
	sound, w := newMemory(), openAt(t, t.TempDir(), "ann")
	grow(t, w, sound, 2, 2)
	early := sound.clone()
	grow(t, w, sound, 2)
	segment := func(first uint64) string { return numbered(w.device, records, first) }
	for name, lose := range map[string]func(*memory){
		"all":               func(m *memory) { m.remove("") },
		"tail and head":     func(m *memory) { m.objects = early.clone().objects },
		"tail":              func(m *memory) { m.remove(segment(4)) },
		"two segments":      func(m *memory) { m.remove(segment(2)); m.remove(segment(4)) },
		"end of a segment":  func(m *memory) { m.objects[segment(4)] = m.objects[segment(4)][:99] },
		"a middle and head": func(m *memory) { m.remove(segment(2)); m.objects[headName(w.device)] = []byte("x") },
	} {
		m := sound.clone()
		lose(m)
		if sent := send(t, w, m); len(sent.Warnings) != 1 || len(send(t, w, m).Warnings) != 0 {
			t.Errorf("%s: %+v", name, sent)
		}
		if checked := check(t, Checker{Bucket: m}); !checked.OK || checked.Records != 6 || !strings.Contains(strings.Join(checked.Warnings, ""), "had lost") {
			t.Errorf("%s: %+v", name, checked)
		}
	}
}

func TestSendOverwritesNoOtherSegment(t *testing.T) {
	m, w := newMemory(), openAt(t, t.TempDir(), "ann")
	grow(t, w, m, 2)
	name := numbered(w.device, records, 2)
	m.objects[name], m.written = []byte("planted"), nil
	must(t, w.Append(next(w, 1), nil))
	_, err := w.Send(t.Context(), m, Target{URL: testURL})
	if wantError(t, err, name); m.written != nil {
		t.Errorf("wrote %q", m.written)
	}
	m.remove(name)
	send(t, w, m)
	wantProblems(t, check(t, Checker{Bucket: m}), "")
}

func TestAnotherKeyIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, openAt(t, dir, "ann").Close())
	_, err := OpenWriter(dir, "ann", testKey(t, "new"))
	wantError(t, err, "set sync.key back")
	openAt(t, dir, "ann")
}
