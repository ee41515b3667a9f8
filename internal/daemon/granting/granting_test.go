package granting

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/policy/grants"
	"clawrun/snapshot"
)

func TestTheReportOfARenewedDelegationMissesNothing(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	state, workspace := t.TempDir(), t.TempDir()
	store, err := snapshot.Open(state+"/store", state+"/store")
	check(err)
	defer func() { check(store.Close()) }()
	granted, err := grants.Open(state + "/grants")
	check(err)
	s := &Service{Store: store, Grants: granted, Reports: state + "/reports", Flush: func() {}}
	delegation := api.Grant{Workspace: workspace, Kind: api.GrantDirectory, Value: workspace + "/docs", Since: time.Now().Add(-time.Minute), Expires: time.Now().Add(time.Hour)}
	_, err = s.Allow([]api.Grant{delegation}, api.Login{})
	check(err)

	stage, err := store.Begin(snapshot.Operation{ID: api.NewID(), Kind: snapshot.KindCommand, Mode: snapshot.ModeStaged, Workspace: workspace, Argv: []string{"write"}}, []snapshot.Root{{Path: workspace}})
	check(err)
	upper := stage.Layers()[0].Upper
	check(os.Mkdir(upper+"/docs", 0o700))
	check(os.WriteFile(upper+"/docs/guide", []byte("inside\n"), 0o600))
	check(os.WriteFile(upper+"/other", []byte("outside\n"), 0o600))
	check(stage.Collect(nil, new(0)))
	_, err = stage.Commit(true)
	check(err)

	delegation.Since = time.Now()
	_, err = s.Allow([]api.Grant{delegation}, api.Login{})
	check(err)
	reply, err := s.Revoke(delegation)
	check(err)
	reports, err := filepath.Glob(s.Reports + "/*.diff")
	if err != nil || len(reports) != 1 {
		t.Fatalf("the reports are %q (%v), and the notes %q", reports, err, reply.Notes)
	}
	text, err := os.ReadFile(reports[0])
	check(err)
	if !strings.Contains(string(text), "+inside") || strings.Contains(string(text), "+outside") {
		t.Errorf("the report is:\n%s", text)
	}
}
