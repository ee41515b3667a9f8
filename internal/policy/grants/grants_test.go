package grants

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
)

func open(t *testing.T, path string, add ...api.Grant) *Store {
	t.Helper()
	store, err := Open(path)
	if err == nil && len(add) > 0 {
		err = store.Add(add)
	}
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func port(workspace, value string) api.Grant {
	return api.Grant{Workspace: workspace, Kind: api.GrantPort, Value: value}
}

func TestGrantsLastAndBelongToOneWorkspace(t *testing.T) {
	path := t.TempDir() + "/grants"
	open(t, path, port("/a", "80"), port("/a", "81"), port("/a", "80"), port("/b", "82"))
	store := open(t, path)
	if got := store.Of("/a").Values(api.GrantPort); !slices.Equal(got, []string{"81", "80"}) {
		t.Errorf("/a has %v", got)
	}
	if removed, err := store.Remove(port("/a", "")); err != nil || len(removed) != 2 {
		t.Errorf("removed %v: %v", removed, err)
	}
	if left := open(t, path).All(); !slices.Equal(left, []api.Grant{port("/b", "82")}) {
		t.Errorf("%v is left", left)
	}
}

func TestAGrantForOneCallIsUsedUp(t *testing.T) {
	path := t.TempDir() + "/grants"
	once, always := api.Grant{Kind: api.GrantOnce, Value: "x"}, api.Grant{Kind: api.GrantAlways, Value: "x"}
	if store := open(t, path, once, always); !store.Use(once) || !store.Use(always) {
		t.Fatal("a first use fails")
	}
	if store := open(t, path); store.Use(once) || !store.Use(always) || store.All()[0].Uses != 2 {
		t.Errorf("after a restart, the grants are %v", store.All())
	}
}

func TestGrantsEndWithTheirTimeOrTheirRelease(t *testing.T) {
	past := time.Now().Add(-time.Hour)
	store := open(t, t.TempDir()+"/grants",
		api.Grant{Kind: api.GrantAlways, Expires: past}, api.Grant{Kind: api.GrantDirectory, Expires: past}, api.Grant{Kind: api.GrantCommand, Release: 7})
	if len(store.All()) != 0 || store.Use(api.Grant{Kind: api.GrantDirectory}) {
		t.Error("an ended grant still counts")
	}
	if ended := store.TakeEnded(); len(ended) != 1 || ended[0].Kind != api.GrantDirectory || store.TakeEnded() != nil {
		t.Errorf("the delegation is not handed over exactly once: %v", ended)
	}
}

func TestAFailedSaveGrantsNothing(t *testing.T) {
	store := open(t, t.TempDir()+"/missing/grants")
	if err := store.Add([]api.Grant{port("/a", "80")}); err == nil || len(store.All()) != 0 {
		t.Errorf("got %v, and the grants %v", err, store.All())
	}
}

func TestADamagedFileIsNamed(t *testing.T) {
	path := t.TempDir() + "/grants"
	if err := os.WriteFile(path, []byte("[{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}

func TestAGrantOfADatabaseReplacesOneInAnotherSpelling(t *testing.T) {
	store, err := Open(t.TempDir() + "/grants")
	if err != nil {
		t.Fatal(err)
	}
	all := []api.Grant{
		{Workspace: "/a", Kind: api.GrantDatabase, Value: "postgres://me@localhost:5432/app", Prod: true},
		{Workspace: "/b", Kind: api.GrantDatabase, Value: "postgres://me@localhost:5432/app"},
		{Workspace: "/a", Kind: api.GrantDatabase, Value: "postgres://me@localhost:5432/test"},
		{Workspace: "/a", Kind: api.GrantDatabase, Value: "postgres://you@127.0.0.1:5432/app"},
	}
	if err := store.Add(all); err != nil || !slices.Equal(store.All(), all[1:]) {
		t.Errorf("the grants are %v, %v", store.All(), err)
	}
}
