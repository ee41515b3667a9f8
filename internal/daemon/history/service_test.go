package history

import (
	"os"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/daemon/browsers"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/daemon/operation"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/grants"
	"clawrun/snapshot"
)

// fixture is a store with one operation, which changed "old" to "new" in a workspace's only file.
type fixture struct {
	*testing.T
	service       *Service
	workspace, id string
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func newFixture(t *testing.T, held bool) fixture {
	t.Helper()
	f, state := fixture{T: t, workspace: t.TempDir(), id: api.NewID()}, t.TempDir()
	store, err := snapshot.Open(state+"/store", state+"/store")
	f.check(err)
	t.Cleanup(func() { f.check(store.Close()) })
	granted, err := grants.Open(state + "/grants")
	f.check(err)
	commands := &operation.Service{Store: store, Databases: &databases.Service{}, Planner: access.NewPlanner(granted, state, os.Getuid())}
	f.service = &Service{Store: store, Grants: granted, Commands: commands, Browsers: &browsers.Manager{Dir: state + "/browser"}}

	f.write("old")
	op := snapshot.Operation{ID: f.id, Kind: snapshot.KindCommand, Mode: snapshot.ModeStaged, Workspace: f.workspace, Argv: []string{"edit"}, Request: "private words"}
	stage, err := store.Begin(op, []snapshot.Root{{Path: f.workspace}})
	f.check(err)
	f.check(os.WriteFile(stage.Layers()[0].Upper+"/file", []byte("new"), 0o600))
	f.check(stage.Collect(nil, new(0)))
	if held {
		_, err = stage.Hold("it is a test")
	} else {
		_, err = stage.Commit(true)
	}
	f.check(err)
	return f
}

func (f fixture) write(content string) {
	f.check(os.WriteFile(f.workspace+"/file", []byte(content), 0o600))
}

func (f fixture) wantFile(want string) {
	f.Helper()
	if got, err := os.ReadFile(f.workspace + "/file"); string(got) != want {
		f.Errorf("the file has %q (%v), want %q", got, err, want)
	}
}

// ask asks as a command in a workspace or, with "", as the user.
func (f fixture) ask(workspace string, request api.Request) (api.Reply, error) {
	var inside *operation.Confinement
	if workspace != "" {
		inside = &operation.Confinement{Request: &api.Run{Workspace: workspace}}
	}
	return f.service.AnswerInside(f.Context(), inside, request, func(api.Reply) error { return nil })
}

func (f fixture) rollback(force bool) api.Request {
	return api.Request{Rollback: &api.Rollback{ID: api.NewID(), Select: api.ByID, Args: []string{f.id}, Force: force}}
}

func TestRollbackOverwritesALaterEditOnlyWhenTheUserForcesIt(t *testing.T) {
	f := newFixture(t, false)
	f.write("later")
	if _, err := f.ask("", f.rollback(false)); err == nil || api.AsFailure(err).Kind != api.Conflicts {
		t.Errorf("without --force: %v", err)
	}
	if _, err := f.ask(f.workspace, f.rollback(true)); err == nil || api.AsFailure(err).Kind != api.Denied {
		t.Errorf("with --force, from a command: %v", err)
	}
	f.wantFile("later")
	_, err := f.ask("", f.rollback(true))
	f.check(err)
	f.wantFile("old")
}

func TestOnlyTheUserApprovesAndOnlyOnce(t *testing.T) {
	f := newFixture(t, true)
	approve := api.Request{Approve: &api.Approve{Ref: api.Ref{Prefix: f.id}}}
	if _, err := f.ask(f.workspace, approve); err == nil || api.AsFailure(err).Kind != api.Denied {
		t.Errorf("from a command: %v", err)
	}
	f.wantFile("old")
	_, err := f.ask("", approve)
	f.check(err)
	f.wantFile("new")
	if _, err := f.ask("", approve); err == nil || api.AsFailure(err).Kind != api.Misused {
		t.Errorf("a second time: %v", err)
	}
}

func TestACommandSeesItsOwnWorkspaceWithoutTheUsersWords(t *testing.T) {
	f := newFixture(t, false)
	log := func(workspace, text string) []api.Operation {
		reply, err := f.ask(workspace, api.Request{Log: &api.Log{Limit: 10, Text: text}})
		f.check(err)
		return reply.Operations
	}
	if ops := log("", "private"); len(ops) != 1 || ops[0].Request != "private words" {
		t.Errorf("the user sees %+v", ops)
	}
	if ops := log(f.workspace, ""); len(ops) != 1 || ops[0].Request != "" {
		t.Errorf("a command sees %+v", ops)
	}
	if found, foreign := log(f.workspace, "private"), log("/elsewhere", ""); len(found)+len(foreign) > 0 {
		t.Errorf("a command's search finds %+v, and another workspace sees %+v", found, foreign)
	}
}
