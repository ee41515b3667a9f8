package history

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"clawrun/snapshot/internal/tree"
)

type record struct {
	ID      string   `cbor:"1,keyasint"`
	Marks   Marks    `cbor:"2,keyasint"`
	Reverts []string `cbor:"3,keyasint"`
	Partial bool     `cbor:"4,keyasint"`
	Text    string   `cbor:"5,keyasint"`
}

func (r record) Header() Header {
	return Header{ID: r.ID, Marks: r.Marks, Reverts: r.Reverts, Partial: r.Partial, IsNote: r.ID == ""}
}

const a, b, c = "aaaaaaaaaaaa", "bbbbbbbbbbbb", "cccccccccccc"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, records ...record) *History[record] {
	t.Helper()
	h, err := Open[record](dir)
	check(t, err)
	for _, r := range records {
		check(t, h.Append(r))
	}
	return h
}

func TestOperationsAreInTheOrderInWhichTheyLanded(t *testing.T) {
	h := open(t, t.TempDir(), record{ID: a, Marks: Held}, record{ID: b, Marks: Landed}, record{ID: a, Marks: Landed}, record{ID: c, Marks: Applying})
	if got := fmt.Sprint(h.Having(Any)); got != fmt.Sprint([]string{b, a, c}) {
		t.Errorf("the order is %s", got)
	}
	if intents := h.Intents(); len(intents) != 1 || intents[0].ID != c {
		t.Errorf("the intents are %v", intents)
	}
	check(t, h.Close())
}

func TestRollbackOfARollbackRevivesItsTarget(t *testing.T) {
	h := open(t, t.TempDir(), record{ID: a, Marks: Landed}, record{ID: b, Marks: Landed, Reverts: []string{a}})
	revertedBy := func(id string) string {
		_, row, _ := h.Get(ParseID(id))
		return row.RevertedBy.String()
	}
	if revertedBy(a) != b {
		t.Errorf("a is reverted by %q", revertedBy(a))
	}
	check(t, h.Append(record{ID: c, Marks: Landed, Reverts: []string{b}}))
	if revertedBy(a) != "" || revertedBy(b) != c {
		t.Errorf("a is reverted by %q, and b by %q", revertedBy(a), revertedBy(b))
	}
	check(t, h.Close())
}

func TestExpireSparesAnOperationThatChangedMeanwhile(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir, record{ID: a, Marks: Landed}, record{ID: b, Marks: Landed})
	doomed := map[ID]int64{}
	for row := range h.NewestFirst {
		doomed[row.ID] = row.Offset
	}
	check(t, h.Append(record{ID: b, Marks: Landed, Text: "amended"}))
	check(t, h.Expire(doomed, 0, func([32]byte) record { return record{Text: "note"} }, func(string) error { return nil }))
	check(t, h.Close())
	h = open(t, dir)
	first, _ := h.First()
	kept, _, _ := h.Get(ParseID(b))
	if len(h.Having(Any)) != 1 || kept.Text != "amended" || first.Text != "note" || !slices.Contains(h.Expired(), ParseID(a)) {
		t.Errorf("%v is left, after the note %v, and %v has expired", h.Having(Any), first, h.Expired())
	}
	check(t, h.Close())
}

// A start from the index, however stale or damaged that is, gives the history that the journal alone gives.
func TestIndexAgreesWithTheJournal(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var written []record
	var indexes [][]byte
	for len(indexes) < 4 {
		h := open(t, dir)
		for range 300 {
			next := record{ID: ID(random.Uint64()%idBit | idBit).String(), Marks: Landed, Text: strings.Repeat("long ", 200)}
			switch earlier := random.IntN(2 * (len(written) + 1)); {
			case earlier < len(written) && written[earlier].Marks.Have(Held):
				next.ID = written[earlier].ID
			case earlier < len(written):
				next.Reverts, next.Partial = []string{written[earlier].ID}, random.IntN(5) == 0
			case random.IntN(5) == 0:
				next.Marks = Held | Changes
			}
			if random.IntN(3) == 0 {
				next.Marks &^= Changes
			}
			written = append(written, next)
			check(t, h.Append(next))
		}
		check(t, h.Close())
		saved, err := os.ReadFile(h.indexPath())
		check(t, err)
		indexes = append(indexes, saved)
	}
	damaged := slices.Clone(indexes[3])
	damaged[len(damaged)/2] ^= 1
	older, _ := decodeIndex(indexes[3])
	older.Known = 0
	unmarked, err := tree.Encoding.Marshal(older)
	check(t, err)
	unmarked = binary.LittleEndian.AppendUint32(unmarked, crc32.ChecksumIEEE(unmarked))
	var want []Row
	for i, saved := range append([][]byte{nil, damaged, indexes[3][:1000], unmarked}, indexes...) {
		check(t, os.WriteFile(dir+"/index", saved, 0o600))
		h := open(t, dir)
		got := slices.Collect(h.NewestFirst)
		if i == 0 {
			want = got
		}
		if wasUsed := h.unindexed < len(written); !slices.Equal(got, want) || wasUsed != (i > 3) || len(h.Gaps()) > 0 {
			t.Errorf("index %d, which was used: %t, gives another history", i, wasUsed)
		}
		check(t, h.Close())
	}
	if !slices.ContainsFunc(want, func(row Row) bool { return row.RevertedBy != 0 }) {
		t.Error("no operation is rolled back")
	}
}
