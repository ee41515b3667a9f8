package dbimage

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func defined(name, sql string, needs ...string) Item {
	return Item{Key: name, Name: name, Of: Object{TypeTable, name}, Needs: needs, Definition: &Definition{sql}}
}

func filled(table string, count int64) Item {
	return Item{Key: "rows of " + table, Name: table, Of: Object{TypeTable, table}, Needs: []string{table}, Rows: &Rows{Count: count}}
}

func counted(last int64) Item {
	const table = "a"
	return Item{Key: "position of " + table, Name: table + "_seq", Of: Object{TypeTable, table}, Needs: []string{table}, Sequence: &Sequence{Last: last, Drawn: true}}
}

func imageOf(items ...Item) *Image { return &Image{Items: items} }

var tableA, tableB = defined("a", "A"), defined("b", "B")

func TestDiffHasOneEffectForEachObject(t *testing.T) {
	before := imageOf(tableA, filled("a", 3), counted(3))
	for want, after := range map[string]*Image{
		"[]":                                imageOf(counted(3), filled("a", 3), tableA),
		"[{{table a} modified 3 4}]":        imageOf(tableA, filled("a", 4), counted(4)),
		"[{{table a} modified 3 3}]":        imageOf(defined("a", "A", "type"), filled("a", 3), counted(3)),
		"[{{sequence a_seq} metadata 0 0}]": imageOf(tableA, filled("a", 3), counted(9)),
		"[{{table a} deleted 3 0} {{table b} added 0 1}]": imageOf(tableB, filled("b", 1)),
	} {
		change := Diff("", before, after)
		if got := fmt.Sprint(change.Effects); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if left := Diff("", after.With(change.Inverse()), before); left.Pairs != nil {
			t.Errorf("the inverse of %s leaves %v", want, left.Effects)
		}
	}
}

func TestDiffNamesOnlyTheUncoveredThatBothImagesKnow(t *testing.T) {
	change := Diff("", &Image{Uncovered: map[string]string{"x": "1", "y": "1"}}, &Image{Uncovered: map[string]string{"x": "2", "y": "1", "z": "1"}})
	if !slices.Equal(change.Uncovered, []string{"x"}) {
		t.Errorf("got %q", change.Uncovered)
	}
}

func summary(image *Image) string {
	var words []string
	for _, item := range image.Items {
		switch {
		case item.Rows != nil:
			words = append(words, fmt.Sprint(item.Name, "=", item.Rows.Count))
		case item.Sequence != nil:
			words = append(words, fmt.Sprint(item.Name, "@", item.Sequence.Last))
		default:
			words = append(words, item.Key)
		}
	}
	return strings.Join(words, " ")
}

func TestADraftTakesAChangeBackOutOfOrder(t *testing.T) {
	a := func(rows, last int64, more ...Item) *Image {
		return imageOf(append([]Item{tableA, filled("a", rows), counted(last)}, more...)...)
	}
	view := defined("v", "V", "b")
	for _, c := range []struct {
		name               string
		before, after, now *Image
		force              bool
		want               string
	}{
		{"later changes elsewhere stay", a(1, 1), a(2, 2), a(2, 2, tableB), false, "a a=1 a_seq@1 b"},
		{"what is back already is no conflict", a(1, 1), a(2, 2), a(1, 1), false, "a a=1 a_seq@1"},
		{"changed rows conflict", a(1, 1), a(2, 1), a(3, 1), false, "a is a table whose rows were changed"},
		{"force overwrites them", a(1, 1), a(2, 1), a(3, 1), true, "a a=1 a_seq@1"},
		{"a sequence that was used since stays", a(1, 1), a(2, 2), a(2, 7), false, "a a=1 a_seq@7"},
		{"but it goes forward", a(5, 5), a(0, 1), a(0, 2), false, "a a=5 a_seq@5"},
		{"what was built on a table conflicts", a(1, 1), a(1, 1, tableB), a(1, 1, tableB, view, filled("v", 1)), false, "b is needed by v, which would stay"},
		{"force removes it", a(1, 1), a(1, 1, tableB), a(1, 1, tableB, view), true, "a a=1 a_seq@1"},
		{"force cannot bring back what is needed", imageOf(tableB, view), imageOf(tableB), imageOf(), true, "v cannot be there without b"},
	} {
		draft := NewDraft(c.now)
		draft.Force = c.force
		conflicts := draft.Add(Diff("", c.before, c.after).Inverse())
		change, more := draft.Finish("")
		got := summary(c.now.With(change.Pairs))
		if conflicts = append(conflicts, more...); conflicts != nil {
			last := conflicts[len(conflicts)-1]
			got = last.Name + " " + last.Reason
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestWithPutsEachItemAfterItsNeeds(t *testing.T) {
	view, rows, loop := defined("v", "V", "b"), filled("b", 1), defined("a", "A", "v", "a")
	if got := summary(imageOf(tableA).With([]Pair{{After: &rows}, {&tableA, &loop}, {After: &view}, {After: &tableB}})); got != "b v a b=1" {
		t.Errorf("got %q", got)
	}
}
