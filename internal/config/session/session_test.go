package session

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

func TestASessionIsFoundByItsNameOrItsKey(t *testing.T) {
	const name = "../any/text"
	dir, saved := Dir(t.TempDir()+"/new"), Session{Run: "r", Request: "修复", Workspace: "/w", Background: []string{"x"}}
	if err := dir.Save(name, saved); err != nil {
		t.Fatal(err)
	}
	if files, _ := os.ReadDir(string(dir)); len(files) != 1 || files[0].Name() != Key(name) {
		t.Errorf("the directory has %v", files)
	}
	if !reflect.DeepEqual(dir.Load(name), saved) || !reflect.DeepEqual(dir.Load(Key(name)), saved) {
		t.Errorf("loaded %v", dir.Load(name))
	}
	if dir.Forget(name); dir.Load(name).Run != "" {
		t.Error("it is still there")
	}
}

func TestADamagedSessionIsEmpty(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, Key("a")), []byte(`{"run": "r", "request": 1}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := Dir(dir).Load("a"); got.Run != "" {
		t.Errorf("loaded %v", got)
	}
}

func TestPruneTakesOnlyOldSessions(t *testing.T) {
	dir := Dir(t.TempDir())
	for name, age := range map[string]time.Duration{"old": 2 * time.Hour, "new": 0} {
		if err := dir.Save(name, Session{Run: name}); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(filepath.Join(string(dir), Key(name)), time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	if dir.Prune(time.Hour); dir.Load("old").Run != "" || dir.Load("new").Run != "new" {
		t.Errorf("%v and %v are left", dir.Load("old"), dir.Load("new"))
	}
}
