package protected

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func keysOf(entries map[string]string) string {
	return strings.Join(slices.Sorted(maps.Keys(entries)), " ")
}

var dotenvCases = map[string]string{
	"PORT=3000\nDATABASE_URL=postgres://x/y?PATH=z\nLD_SDK_KEY=a\nGIT_SHA=b\nGEMINI_API_KEY=c": "",
	"# BASH_ENV=x\nA=1 # PATH=y":                                    "",
	"ENV=production\nENV='test' # the stage":                        "",
	`NODE_OPTIONS="--max-old-space-size=8192 --enable-source-maps"`: "",
	"CLAWRUN_WORKSPACE=/":                                           "CLAWRUN_WORKSPACE",
	"\ufeffBASH_ENV=x\r\n":                                          "BASH_ENV",
	"A=1\rBASH_ENV=x":                                               "BASH_ENV",
	"A=1 #\u2028BASH_ENV=x":                                         "BASH_ENV",
	"\u00a0export\tBASH_ENV = x":                                    "BASH_ENV",
	"export\nBASH_ENV\n=x":                                          "BASH_ENV",
	"BASH_ENV: x":                                                   "BASH_ENV",
	"'BASH_ENV'=x":                                                  "BASH_ENV",
	"A=\"\n#\" LD_PRELOAD=x":                                        "LD_PRELOAD",
	"npm_config_script_shell=x":                                     "npm_config_script_shell",
	"ENV=./rc":                                                      "ENV",
	"NODE_OPTIONS=--no-warnings --require ./x":                      "NODE_OPTIONS",
	"NODE_OPTIONS=\n'--require ./x'":                                "NODE_OPTIONS",
	"NODE_OPTIONS:\n--require ./x":                                  "NODE_OPTIONS",
	"NODE_OPTIONS=\"--no-warnings\n--require ./x\"":                 "NODE_OPTIONS",
	"SRC=lib\nPYTHONPATH=${SRC}":                                    "PYTHONPATH SRC",
}

func TestRiskyEntries(t *testing.T) {
	for text, want := range dotenvCases {
		if got := keysOf(riskyEntries([]byte(text))); got != want {
			t.Errorf("%q has %q, want %q", text, got, want)
		}
	}
}

func TestAnEntryChangesWithItsValueAlone(t *testing.T) {
	entry := func(text string) string { return riskyEntries([]byte(text))["PYTHONPATH"] }
	if entry("PYTHONPATH='src'\n") != entry("A=1\r\nPYTHONPATH='src'\r\nB=2\r\n") {
		t.Error("its neighbours count")
	}
	if entry("PYTHONPATH=\"src\n:a\"") == entry("PYTHONPATH=\"src\n:b\"") || entry("PYTHONPATH=a") == entry("PYTHONPATH=a\nPYTHONPATH=b") {
		t.Error("a second line does not count")
	}
}

// FuzzDotenv wants an assignment on a line of its own to be found, whatever is around it.
func FuzzDotenv(f *testing.F) {
	for text := range dotenvCases {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		entries := riskyEntries([]byte(before + "\nCLAWRUN_PROFILE=x\n" + after))
		if entries["CLAWRUN_PROFILE"] == "" && entries[uncheckable] == "" {
			t.Errorf("it found only %q", keysOf(entries))
		}
	})
}

var frontMatterCases = map[string]string{
	"hooks: {}\n": "",
	"---\ndescription: Explains git hooks\nallowed-tools: Read\n---\nhooks: {}\n": "",
	"---\ndescription: Use when: asked [twice\n---\n":                             "",
	"---\ndescription: \"caf\\u00e9\"\n---\n":                                     "",
	"---\nhooks: {}\n---\n":                                                       "hooks",
	"\ufeff--- \r\n'mcpServers' : []\r\n---\r\n":                                  "mcpServers",
	"---\r  hooks: {}\r---\r":                                                     "hooks",
	"---\n{name: x, permissionMode: bypassPermissions}\n---\n":                    "permissionMode",
	"---\nbase: &b\n  hooks: {}\n<<: *b\n---\n":                                   "hooks",
	"---\ndescription: Use when: asked\nhooks: {}\n---\n":                         "hooks",
	"---\nname: a\nname: b\n!!str hooks: {}\n---\n":                               "hooks",
	"---\nname: a --- b\nhooks: {}\n---\n":                                        "hooks",
	"---\nhooks: {}\n":                                                            "hooks",
	"---\n\"ho\\x6fks\": {}\n---\n":                                               "hooks " + uncheckable,
	"---\n? hooks\n: {}\n---\n":                                                   "hooks " + uncheckable,
	"---\nbad: a: b\nname: &k hooks\n*k : {}\n---\n":                              uncheckable,
	"---\nname: " + strings.Repeat("x", 65<<10):                                   uncheckable,
}

func TestRiskyFrontMatter(t *testing.T) {
	for text, want := range frontMatterCases {
		if got := keysOf(riskyFrontMatter([]byte(text))); got != want {
			t.Errorf("%.80q has %q, want %q", text, got, want)
		}
	}
}

func TestFrontMatterChangesWithItsRiskyKeysAlone(t *testing.T) {
	entries := func(description, command, body string) map[string]string {
		return riskyFrontMatter(fmt.Appendf(nil, "---\ndescription: %s\nrun: &run %s\nhooks:\n  Stop:\n  - hooks:\n    - command: *run\n---\n%s", description, command, body))
	}
	if !maps.Equal(entries("a", "lint", "a"), entries("b", "lint", "b")) {
		t.Error("the description or the body counts")
	}
	if maps.Equal(entries("a", "lint", "a"), entries("a", "evil", "a")) {
		t.Error("what an alias stands for does not count")
	}
}

// FuzzFrontMatter wants a key at the start of a line to be found, whatever is around it.
func FuzzFrontMatter(f *testing.F) {
	for text := range frontMatterCases {
		if len(text) < 200 {
			f.Add(strings.Trim(text, "-"), text)
		}
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		entries := riskyFrontMatter([]byte("---\n" + strings.ReplaceAll(before, "---", "") + "\nhooks: {}\n" + after))
		if len(entries) == 0 {
			t.Error("it found nothing")
		}
	})
}
