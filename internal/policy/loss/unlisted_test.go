package loss

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/policy/changetest"
)

func TestAHarmOfVeryManyPathsHasThemAll(t *testing.T) {
	before, edits := files{}, files{}
	var want []string
	for i := range mostNamed + 200 {
		name := fmt.Sprintf("%04d.txt", i)
		if i%10 == 0 {
			name = fmt.Sprintf("%04d.pem", i)
		} else {
			want = append(want, name)
		}
		before[name], edits[name] = name, gone
	}
	workspace, changes := changetest.Record(t, before, edits)
	harms := caseOf(workspace, "").Harms(changes.Effects())
	harm := harms[slices.IndexFunc(harms, func(h Harm) bool { return h.Kind == deleted })]
	if got := slices.Collect(harm.More.After(harm.Paths)); !slices.Equal(got, want) || len(harm.Paths) != mostNamed {
		t.Errorf("it lists %d paths and has %d, of %d", len(harm.Paths), len(got), len(want))
	}
	if !strings.HasPrefix(harm.Reason, fmt.Sprint("deletes ", len(want), " files")) {
		t.Error(harm.Reason)
	}
}
