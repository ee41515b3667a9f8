package profiles

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestAgentsAddUpAlongExtends(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"base": "[agents.'mini.swe']\nstate = ['$HOME/.mini/']\nenvironment = { A = '1', B = '1' }\nsettings = { 'c.json' = ['theme'] }\n[agents.other]\nhosts = ['a.test']",
		"mine": "extends = 'base'\n[agents.'mini.swe']\nstate = ['~/.mini.json']\nhosts = ['API.test']\nenvironment.B = '2'\nsettings.'c.json' = ['model']",
	} {
		if err := os.WriteFile(filepath.Join(dir, name+".toml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	profile, err := Library(dir).Load("mine")
	want := map[string]Agent{"other": {Hosts: []string{"a.test"}}, "mini.swe": {
		State: []string{"~/.mini/", "~/.mini.json"}, Hosts: []string{"api.test"},
		Environment: map[string]string{"A": "1", "B": "2"}, Settings: map[string][]string{"c.json": {"theme", "model"}},
	}}
	if err != nil || !reflect.DeepEqual(profile.Agents, want) {
		t.Errorf("got %+v, %v", profile.Agents, err)
	}
	if _, err := (Profile{}).Tighten(filepath.Join(dir, "base.toml")); err == nil || !strings.Contains(err.Error(), "cannot describe an agent") {
		t.Errorf("as a workspace's file: %v", err)
	}
}

func TestEveryListOfAnAgentIsMergedAndChecked(t *testing.T) {
	lists := 0
	for field := range reflect.TypeFor[Agent]().Fields() {
		if field.Type.Kind() != reflect.Map {
			lists++
		}
	}
	if got := len(new(Agent).lists()); got != lists {
		t.Errorf("%d of %d", got, lists)
	}
}

func TestFaultsInAnAgentAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"[agents.a]\nstat = []":                 `p:2: unknown key "agents.a.stat"; the nearest valid one is "agents.NAME.state"`,
		"[agents.a]\nstate = '~/.a'":            "p:2: agents.a.state must be a list of strings",
		"[agents]\nstate = ['~/.a']":            "p:2: agents.state must be a table, [agents.NAME]",
		"[agents.a]\nstate = ['~/']":            "p:2: agents.a.state: \"~/\" has far more",
		"[agents.a]\nstate = ['.a']":            "is relative",
		"[agents.a]\nhosts = ['http://a.test']": "under urls",
		"[agents.a]\nurls = ['localhost:1']":    "is not a URL",
		"[agents.a]\nurl_variables = ['$A']":    "is not a variable's name",
		"[agents.a.environment]\nA = 1":         "p:2: agents.a.environment.A must be a string",
		"[agents.'bin/a']":                      "p:1: \"bin/a\" is not a program's name",
	} {
		if _, err := parse("p", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
