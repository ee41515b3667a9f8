package verbs

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"clawrun/internal/api"
)

func TestAStreamedOperationIsTheSameJSON(t *testing.T) {
	changes := []api.Change{{Path: "<a>\n", Change: "deleted", PathBytes: []byte{0xff}}, {Path: "b", Change: "renamed", From: "c"}, {Path: "d"}}
	for count := range len(changes) + 1 {
		op := api.Operation{ID: "0123456789ab", Command: "\n  \"changes\": [", Changes: changes[:count]}
		want, err := encodeJSON(op, "")
		var got strings.Builder
		list, failure := beginJSONList(&got, op)
		if err := errors.Join(err, failure, list.add(changes[:count/2]), list.add(changes[count/2:count]), list.end()); err != nil || got.String() != string(want) {
			t.Errorf("got %s, want %s (%v)", &got, want, err)
		}
	}
}

func TestASummaryCountsEveryChange(t *testing.T) {
	for format, want := range map[string]string{"all/%d/%d": "30 groups, from all/0 with 1000, and 0 more", "%d-%d": "40 groups, from 0-0 with 1, and 29960 more"} {
		var s summary
		for i := range 30_000 {
			s.add(api.FileStat{Change: api.Change{Change: "deleted", Path: fmt.Sprintf(format, i/1000, i)}})
		}
		groups, rest := s.groups()
		if got := fmt.Sprintf("%d groups, from %s with %d, and %d more", len(groups), groups[0].Path, groups[0].count, rest); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
