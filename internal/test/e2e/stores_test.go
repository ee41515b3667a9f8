package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
)

// The sample of each released format opens whole: all that its release listed is
// listed still, all its content is there, and it can be rolled back and added to.
func TestEveryStoreFormatOpens(t *testing.T) {
	m := newMachine(t)
	m.run(t, "clawrun", "log")
	samples, _ := filepath.Glob(suite + "/stores/[0-9]*")
	if current := suite + "/stores/" + strings.TrimSpace(m.run(t, "cat", m.state()+"/store/format")); !slices.Contains(samples, current) {
		t.Fatal("the current format has no sample; testdata/stores/make.sh makes one")
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) { openSample(t, sample) })
	}
}

func openSample(t *testing.T, sample string) {
	t.Helper()
	m := newMachine(t)
	m.run(t, "sh", "-ec", `mkdir "$CLAWRUN_HOME"; cp -R "$1/store" "$CLAWRUN_HOME"; printf '[history]\nkeep = "forever"\n' >"$CLAWRUN_HOME/settings.toml"
		tar -xpf "$1/workspace.tgz" --xattrs`, "sh", sample)
	listed := m.run(t, "clawrun", "log", "--all", "--json")
	then, now := decode[[]map[string]json.RawMessage](t, m.run(t, "cat", sample+"/log.json")), decode[[]map[string]json.RawMessage](t, listed)
	if len(then) != len(now) {
		t.Fatalf("%d operations are listed, of %d", len(now), len(then))
	}
	for i, op := range then {
		for key, value := range op {
			if string(now[i][key]) != string(value) {
				t.Errorf("%s of %s is %s, and was %s", key, op["id"], now[i][key], value)
			}
		}
	}
	m.run(t, "clawrun", "gc")
	m.run(t, "clawrun", "fsck")
	ops, patches := decode[[]api.Operation](t, listed), ""
	for _, op := range ops {
		if op.State != "discarded" {
			patches += m.run(t, "clawrun", "diff", op.ID)
		}
	}
	if !strings.Contains(patches, "\n-3\n+three\n") || !strings.Contains(patches, "\n+{}\n") {
		t.Error("the patches lack an edit, or the held change")
	}
	if os.Geteuid() == 0 { // the sample's files are root's
		m.run(t, "rollback", "--to", ops[len(ops)-1].ID, "--into", ".")
		if difference := treedump.Difference(m.run(t, "cat", sample+"/start.tree"), describe(t, m.workspace, treedump.Visible)); difference != "" {
			t.Errorf("the workspace is not as it started:\n%s", difference)
		}
	}
	id, _ := m.confined(t, "rm", "text")
	m.rollBack(t, id)
	m.run(t, "clawrun", "fsck")
}
