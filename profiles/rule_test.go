package profiles

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const ruleHead = "[[network.rules]]\nhost = 'a.test'\n"

func TestFaultyRules(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "broken.json", "{\r\n\"a\": 1,\r\n}")
	write(t, dir, "empty.json", "")
	write(t, dir, "large.json", "{}"+strings.Repeat(" ", largestFile))
	for text, want := range map[string]string{
		"[[network.rules]]\nmethods = ['GET']\n" + ruleHead:          ":1: network.rules: host is missing",
		"[network.rules]\nhost = 'a.test'":                           "each under [[network.rules]]",
		"[network]\nrules = ['a.test']":                              "each under [[network.rules]]",
		"[network]\nrules = [{host = 'a.test', Paths = ['/']}]":      `:2: unknown key "network.rules.Paths"`,
		"[[network.rules]]\nhost = 'https://a.test'":                 "with no scheme or path",
		"[[network.rules]]\nhost = '127.0.0.1:80'":                   "is an address",
		"[[network.rules]]\nhost = 'localhost'":                      "needs a port",
		"[[network.rules]]\nhost = 'a.test:0'":                       "no valid port",
		"[[network.rules]]\nhost = 'a.test:80'":                      "plain HTTP",
		"[[network.rules]]\nhost = '*.a.test:8443'":                  "both a * and a port",
		ruleHead + "method = ['GET']":                                `the nearest valid one is "network.rules.methods"`,
		ruleHead + "methods = 'GET'":                                 ":3: network.rules.methods must be a list",
		ruleHead + "methods = []":                                    ":3: network.rules: methods is empty",
		ruleHead + "methods = ['GTE']\n" + ruleHead + "methods = []": `:3: network.rules: methods "GTE" is not a method`,
		ruleHead + ruleHead + "paths = ['a/*']":                      `:5: network.rules: paths "a/*" does not begin with /`,
		ruleHead + "paths = ['/a/**']":                               "a single *",
		ruleHead + "paths = ['/a?b=1']":                              "has a query",
		ruleHead + "paths = ['/a/%2e%2e']":                           "has //, . or ..",
		ruleHead + "paths = ['/a%2Fb']":                              "encoded slash",
		ruleHead + "response_type = 'json'":                          "is not a media type",
		ruleHead + "response_type = 'a/b'\nresponse_schema = 'x'":    "is not JSON, so",
		ruleHead + "response_schema = 'https://a.test/s.json'":       "fetches no schema",
		ruleHead + "response_schema = 'none.json'":                   `none.json" does not exist`,
		ruleHead + "response_schema = 'broken.json'":                 "correct its line 3",
		ruleHead + "response_schema = 'empty.json'":                  "is not JSON",
		ruleHead + "response_schema = 'large.json'":                  "is over 1 MiB",
		ruleHead + "response_schema = '.'":                           "is not a regular file",
	} {
		if _, err := Library(dir).Load(write(t, dir, "p.toml", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRulesAreInheritedAndNarrowed(t *testing.T) {
	library, elsewhere, workspace := t.TempDir(), t.TempDir(), t.TempDir()
	schema := write(t, elsewhere, "s.json", "\uFEFF{\r\n}")
	base := write(t, elsewhere, "base.toml", "\uFEFF[[network.rules]]\r\nhost = 'A.test.:443'\r\nmethods = ['get']\r\nresponse_schema = 's.json'\r\n")
	child := write(t, library, "p.toml", "extends = '"+base+"'\nnetwork.rules = [{host = 'localhost:443', response_type = 'Text/*'}]")
	own := write(t, workspace, WorkspaceFile, ruleHead)
	profile, err := Library(library).Load("p")
	if err != nil {
		t.Fatal(err)
	}
	tight, err := profile.Tighten(own)
	want := []Rule{
		{Host: "a.test", Methods: []string{"GET"}, ResponseSchema: schema, Schema: "{\r\n}", Source: base + ":1"},
		{Host: "localhost:443", ResponseType: "text/*", Source: child + ":2"}, {Host: "a.test", Source: own + ":1", Narrows: true},
	}
	if err != nil || !reflect.DeepEqual(tight.Network.Rules, want) || !slices.Contains(tight.Files, schema) {
		t.Errorf("got %+v in %q, %v", tight.Network.Rules, tight.Files, err)
	}
	if err := os.Symlink(schema, workspace+"/link.json"); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{schema, "link.json"} {
		write(t, workspace, WorkspaceFile, ruleHead+"response_schema = '"+name+"'")
		if _, err := profile.Tighten(own); err == nil || !strings.Contains(err.Error(), "outside the workspace") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
