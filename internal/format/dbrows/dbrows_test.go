package dbrows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/test/dbtest"
)

// expected compares rows in the plain way, with all of them in memory.
func expected(before, after []string, keyed bool) (counts [4]int64) {
	left := slices.Clone(before)
	for _, line := range after {
		now := strings.Split(line, "|")
		at := slices.IndexFunc(left, func(old string) bool { return old == line || keyed && strings.HasPrefix(old, now[0]+"|") })
		if at < 0 {
			counts[1]++
			continue
		}
		if old := strings.Split(left[at], "|"); !slices.EqualFunc(old, now, func(a, b string) bool { return a == b || a == `\N` }) {
			counts[2]++
		} else if left[at] != line {
			counts[3]++
		}
		left = slices.Delete(left, at, at+1)
	}
	counts[0] = int64(len(left))
	return counts
}

func TestAgreesWithAPlainComparison(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		keyed, next := seed%2 == 0, 0
		value := func() string {
			return []string{`\N`, `\\N`, "", "a", "b", `a\tb`, strings.Repeat("long", 20)}[random.IntN(7)]
		}
		row := func(key string) string { return key + "|" + value() + "|" + value() }
		fresh := func() string {
			if next++; keyed {
				return row(fmt.Sprint(next))
			}
			return row(value())
		}
		var before, after []string
		for range random.IntN(80) {
			before = append(before, fresh())
		}
		odds := []int{2, 4, 60}[random.IntN(3)]
		for _, line := range before {
			switch key, _, _ := strings.Cut(line, "|"); random.IntN(odds) {
			case 0:
			case 1:
				after = append(after, row(key))
			case 2:
				after = append(after, line, fresh())
			default:
				after = append(after, line)
			}
		}
		if random.IntN(5) == 0 {
			random.Shuffle(len(after), func(i, j int) { after[i], after[j] = after[j], after[i] })
		}
		blobs, header := &dbtest.Blobs{Size: 1 + random.IntN(60)}, []string{map[bool]string{true: "id* a b", false: "id a b"}[keyed]}
		var visited [4]int64
		options := Options{Sample: random.IntN(4), mostHashes: []int{3, 20, 0}[random.IntN(3)]}
		if random.IntN(2) == 0 {
			options.Visit = func(kind Kind, _ ID) { visited[kind-1]++ }
		}
		found, err := Compare(blobs, blobs.Rows(slices.Concat(header, before)...), blobs.Rows(slices.Concat(header, after)...), options)
		got, want := [4]int64{found.Removed, found.Added, found.Overwritten, found.Filled}, expected(before, after, keyed)
		if err != nil || got != want || options.Visit != nil && visited != want {
			t.Fatalf("seed %d: got %v, visited %v, want %v (%v)", seed, got, visited, want, err)
		}
		if most := int64(options.Sample); int64(len(found.Sample)) != min(most, want[0])+min(most, want[1])+min(most, want[2]+want[3]) {
			t.Fatalf("seed %d: a sample of %d for %v", seed, len(found.Sample), want)
		}
		for _, edit := range found.Sample {
			if edit.Before != nil && !slices.Contains(before, lineOf(edit.Before)) || edit.After != nil && !slices.Contains(after, lineOf(edit.After)) ||
				edit.Before != nil && edit.After != nil && (edit.Before[0] != edit.After[0] || slices.Equal(edit.Before, edit.After)) {
				t.Fatalf("seed %d: the sample has %v", seed, edit)
			}
		}
	}
}

func lineOf(values []Value) string {
	var fields []string
	for _, value := range values {
		if fields = append(fields, strings.NewReplacer(`\`, `\\`, "\t", `\t`).Replace(value.Text)); value.Null {
			fields[len(fields)-1] = `\N`
		}
	}
	return strings.Join(fields, "|")
}

func TestComparesTheColumnsThatBothHave(t *testing.T) {
	blobs, long := &dbtest.Blobs{}, strings.Repeat("x", 200_000)
	found, err := Compare(blobs, blobs.Rows("id* gone text", "1|a|same", "2|b|"+long+"1"), blobs.Rows("text new id*", "same|c|1", long+"2|d|2"), Options{Sample: 1})
	if err != nil || len(found.Columns) != 2 || found.Overwritten != 1 || found.Removed+found.Added != 0 {
		t.Fatal(found.Columns, found.Overwritten, err)
	}
	if edit := found.Sample[0]; edit.Before[1] == edit.After[1] || len(edit.After[1].Text) != longestValue {
		t.Error("values that differ only after the cut must differ, and be cut")
	}
}

func TestReadsLittleOfWhatBothShare(t *testing.T) {
	blobs, lines := &dbtest.Blobs{}, []string{"id* name"}
	for i := range 100_000 {
		lines = append(lines, fmt.Sprint(i, "|name"))
	}
	before := blobs.Rows(lines...)
	found, err := Compare(blobs, before, blobs.Rows(append(lines, "new|name")...), Options{Sample: 1})
	if err != nil || found.Added != 1 || found.Removed != 0 || int64(blobs.Read) > before.Data.Size/10 {
		t.Errorf("%d added, %d removed, %d bytes read (%v)", found.Added, found.Removed, blobs.Read, err)
	}
}

func TestReportsMissingContent(t *testing.T) {
	other := &dbtest.Blobs{}
	if _, err := Compare(&dbtest.Blobs{}, other.Rows("id*", "1"), other.Rows("id*", "2"), Options{}); err == nil {
		t.Error("no error")
	}
}

func BenchmarkEveryRowOfAMillionChanged(b *testing.B) {
	blobs, before, after := &dbtest.Blobs{Size: 1 << 19}, []string{"id* branch balance filler"}, []string{"id* branch balance filler"}
	for i := range 1_000_000 {
		before, after = append(before, fmt.Sprintf("%d|1|0|%84s", i, "")), append(after, fmt.Sprintf("%d|1|5|%84s", i, ""))
	}
	old, now := blobs.Rows(before...), blobs.Rows(after...)
	for b.Loop() {
		if found, err := Compare(blobs, old, now, Options{}); err != nil || found.Overwritten != old.Count {
			b.Fatal(found.Overwritten, err)
		}
	}
}
