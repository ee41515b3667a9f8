package chain

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestCheckNamesTheTampering(t *testing.T) {
	sound, ann, bob := newMemory(), openAt(t, t.TempDir(), "ann"), openAt(t, t.TempDir(), "bob")
	grow(t, ann, sound, 2, 4)
	early, patch := ann.head.raw, []byte("+a line\n")
	last := next(ann, 2)
	last[1].Contents = ContentsHash(patch)
	must(t, PutContents(t.Context(), sound, ann.device, patch))
	must(t, ann.Append(last, nil))
	send(t, ann, sound)
	grow(t, bob, sound, 3)

	id := ann.device
	head, middle, tail, witness := headName(id), numbered(id, records, 2), numbered(id, records, 6), "witnesses/"+id+"/"+bob.device
	patchName, bomb := contentsName(id, last[1].Contents), compress(make([]byte, MaxContents+1))
	lines := func(edit func([][]byte) [][]byte) func(*memory) {
		return func(m *memory) { m.rewrite(t, middle, edit) }
	}
	put := func(name string, data []byte) func(*memory) { return func(m *memory) { m.objects[name] = data } }
	replace := func(name, old, with string) func(*memory) {
		return put(name, bytes.Replace(sound.objects[name], []byte(old), []byte(with), 1))
	}
	start := bytes.Join(bytes.SplitAfterN(sound.objects[tail], []byte("\n"), 4)[:3], nil)
	claim := ann.header(8, ann.head.Hash)
	claim.Count, claim.Hash, claim.Key, claim.Nonce = 9, ann.head.Hash, bob.state.Key, bob.state.Nonce
	forged := signAnything(t, claim, bob)

	for name, c := range map[string]struct {
		tamper func(*memory)
		want   string
	}{
		"nothing": {func(*memory) {}, ""},
		"changed": {lines(func(l [][]byte) [][]byte { l[1] = bytes.Replace(l[1], []byte("true"), []byte("ls"), 1); return l }), "changed ann 3+1 ann3"},
		"garbled": {lines(func(l [][]byte) [][]byte { l[1], l[2] = []byte("x\n"), []byte("y\n"); return l }), "changed ann 3+1 ann3; changed ann 4+1 ann4"},
		"removed": {lines(func(l [][]byte) [][]byte { return slices.Delete(l, 2, 3) }), "removed ann 4+1 ann4"},
		"moved":   {lines(func(l [][]byte) [][]byte { return append(l[1:], l[0]) }), "reordered ann 2+1 ann2"},
		"doubled": {lines(func(l [][]byte) [][]byte { return slices.Insert(l, 1, l[0]) }), "inserted ann 3+0"},
		"removed before a changed one": {lines(func(l [][]byte) [][]byte {
			return [][]byte{l[0], bytes.Replace(l[2], []byte("true"), []byte("ls"), 1), l[3]}
		}), "removed ann 3+1 ann3; changed ann 4+1 ann4"},
		"index":           {replace(middle, `"op":"ann3"`, `"op":"ann9"`), "changed ann 2+4"},
		"header":          {replace(middle, `"name":"ann"`, `"name":"eve"`), "signature ann 2+4"},
		"newer format":    {replace(middle, `"clawrun_record":1`, `"clawrun_record":2`), "changed ann 2+4"},
		"segment removed": {func(m *memory) { m.remove(middle) }, "removed ann 2+4"},
		"segments swapped": {func(m *memory) { m.objects[middle], m.objects[tail] = m.objects[tail], m.objects[middle] },
			"reordered ann 6+2; reordered ann 2+4"},
		"another's segment":  {put(numbered(id, records, 0), sound.objects[numbered(bob.device, records, 0)]), "changed ann 0+2"},
		"cut under the head": {func(m *memory) { m.remove(tail); m.remove(witness) }, "cut ann 6+2"},
		"cut with the head":  {func(m *memory) { m.remove(tail); m.objects[head] = early }, "cut ann 6+2"},
		"head put back":      {put(head, early), "head ann 6+2"},
		"head removed":       {func(m *memory) { m.remove(head); m.remove(witness) }, "head ann"},
		"head changed":       {replace(head, `"count":8`, `"count":7`), "signature ann"},
		"device gone":        {func(m *memory) { m.remove(head); m.remove("devices/" + id) }, "gone ann 0+8"},
		"contents removed":   {func(m *memory) { m.remove(patchName) }, "contents ann 7+1 ann7"},
		"contents changed":   {put(patchName, compress([]byte("+another\n"))), "contents ann 7+1 ann7"},
		"contents bomb":      {put(patchName, bomb), "contents ann 7+1 ann7"},
		"bomb":               {put(tail, slices.Concat(start, bomb)), "changed ann 6+1 ann6; changed ann 7+1 ann7"},
		"huge":               {put(middle, make([]byte, maxSegment+1)), "changed ann 2+4"},
		"garbage":            {put(middle, []byte("\x1b[2J\n\n\n")), "changed ann 2+4"},
		"refused":            {func(m *memory) { m.refused = middle }, "unreadable ann"},
		"wrong name":         {put("heads/README", nil), "invalid"},
		"extra segment":      {put(numbered(id, records, 50), []byte("x")), "invalid"},
		"forged witness":     {put(witness, forged), "invalid"},
		"edited witness":     {replace(witness, `"count":8`, `"count":9`), "invalid"},
		"forged stamp":       {put(numbered(id, stamps, 9), append(forged, "token"...)), "stamp"},
		"forged loss":        {put(folder(id, losses)+"/1", early), "invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			m := sound.clone()
			c.tamper(m)
			checked := check(t, Checker{Bucket: m})
			wantProblems(t, checked, c.want)
			if d := checked.Devices; len(d) != 2 || d[0].OK == strings.Contains(c.want, "ann") || !d[1].OK || d[1].Records != 3 {
				t.Errorf("the wrong device is blamed: %+v", d)
			}
			wantProblems(t, check(t, Checker{Bucket: m, Device: "bob"}), "")
			if all, err := readAll(t, m, id); err == nil && len(all) != 8 && !bytes.Equal(m.objects[head], early) {
				t.Errorf("a reader got %d records, and no error", len(all))
			}
		})
	}
}

func TestOwnStateAndCacheSeeACut(t *testing.T) {
	m, own, auditor := newMemory(), t.TempDir(), t.TempDir()
	ann := openAt(t, own, "ann")
	grow(t, ann, m, 2)
	before := m.clone()
	grow(t, ann, m, 3)
	cached := []Head{ann.Head()}
	must(t, ann.Append(next(ann, 1), nil))
	wantProblems(t, check(t, Checker{Bucket: m, Writers: []string{own}}), "") // What is not sent yet is not cut.
	wantProblems(t, check(t, Checker{Bucket: m, Dir: auditor}), "")

	wantProblems(t, check(t, Checker{Bucket: before}), "")
	for _, c := range []Checker{{Writers: []string{own}}, {Dir: auditor}, {Cached: cached}} {
		c.Bucket = before
		wantProblems(t, check(t, c), "cut ann 2+3")
		c.Bucket, c.Device = newMemory(), "ann"
		wantProblems(t, check(t, c), "gone ann 0+5")
	}
	if err := Read(t.Context(), before, ann.device, cached[0], nil); !errors.Is(err, ErrDamaged) {
		t.Errorf("a reader got %v", err)
	}
}

func TestAWitnessKeepsTheEvidenceOfAFork(t *testing.T) {
	m, dir, copied := newMemory(), t.TempDir(), t.TempDir()
	ann, bob := openAt(t, dir, "ann"), openAt(t, t.TempDir(), "bob")
	grow(t, ann, m, 2)
	rewritten := m.clone()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	grow(t, ann, m, 2)
	grow(t, bob, m, 1)

	// The key's holder rewrites the tail, and goes on past it.
	twin := openAt(t, copied, "ann")
	grow(t, twin, rewritten, 1, 4)
	m.remove("devices/" + ann.device)
	for name, object := range rewritten.objects {
		m.objects[name] = object
	}
	send(t, bob, m)
	wantProblems(t, check(t, Checker{Bucket: m}), "fork ann 2+2")
	if err := Read(t.Context(), m, ann.device, ann.Head(), nil); !errors.Is(err, ErrDamaged) {
		t.Errorf("a reader got %v", err)
	}
}

func TestCheckHoldsKeysToTheSigners(t *testing.T) {
	m, ann, bob := newMemory(), openAt(t, t.TempDir(), "ann"), openAt(t, t.TempDir(), "bob")
	grow(t, ann, m, 1)
	grow(t, bob, m, 1)
	signers := "\ufeffann namespaces=\"" + Namespace + "\" " + ann.state.Key + "\r\n\r\nbob namespaces=\"git\" " + bob.state.Key + "\r\n"
	wantProblems(t, check(t, Checker{Bucket: m, Signers: []byte(signers)}), "signer bob")
	_, err := Checker{Bucket: m, Dir: t.TempDir(), Device: "eve"}.Check(t.Context())
	wantError(t, err, "no device eve")
}

func TestAReportIsBounded(t *testing.T) {
	m := newMemory()
	for i := range uint64(maxDeviceProblems + 7) {
		m.objects["heads/"+digits(i)] = nil
	}
	if checked := check(t, Checker{Bucket: m}); len(checked.Problems) != maxDeviceProblems || checked.ProblemsOmitted != 7 {
		t.Errorf("got %d problems, and %d omitted", len(checked.Problems), checked.ProblemsOmitted)
	}
}
