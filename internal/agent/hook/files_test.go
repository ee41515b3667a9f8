package hook

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// project is a scratch workspace in a scratch home. In the tables, $W and $H stand for them.
type project struct{ dir, home string }

func newProject(t testing.TB) project {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := project{home + "/app", home}
	t.Setenv("HOME", home)
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	t.Setenv("CLAUDE_PROJECT_DIR", "")
	for _, name := range []string{"$H/.ssh/id", "$W/notes", "$W/src/main.go", "$W/@types/index.ts"} {
		p.write(t, name, "text\n")
	}
	for name, target := range map[string]string{"keys": "../.ssh", "it\u2019s": "keys/id", "cafe\u0301": "keys/id", "a.docx": "keys/id", "encoded": "%2Egit", "own": "/proc/self/cwd"} {
		if err := os.Symlink(target, p.dir+"/"+name); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

func (p project) expand(text string) string {
	return strings.NewReplacer("$W", p.dir, "$H", p.home).Replace(text)
}

func (p project) write(t testing.TB, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(p.expand(name)), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(p.expand(name), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// event takes a tool's name, a space and its input.
func (p project) event(agent Agent, call string) Event {
	name, input, _ := strings.Cut(p.expand(call), " ")
	e, err := Read(agent, strings.NewReader(fmt.Sprintf(`{"hook_event_name": "PreToolUse", "cwd": %q, "tool_name": %q, "tool_input": %s}`, p.dir, name, input)))
	if err != nil {
		panic(err)
	}
	return e
}

type fileCase struct {
	call string
	// paths are the agent's own readings, with "|" between them, and also is one of the others.
	paths, also string
	ambiguous   bool
}

const key = "$H/.ssh/id"

var fileCases = map[Agent][]fileCase{
	Claude: {
		{call: `Read {"file_path": "keys/id"}`, paths: key},
		{call: `Read {"file_path": " ~/.ssh/id\n"}`, paths: key},
		{call: `Read {"file_path": "caf\u00e9"}`, paths: "$W/caf\u00e9", also: key},
		{call: `Read {"file_path": "own/../.ssh/id"}`, ambiguous: true},
		{call: `Read {"file_path": "/dev/fd/0"}`, ambiguous: true},
		{call: `Read {"file_path": ["notes", 1]}`, ambiguous: true},
		{call: `Write {"path": "notes", "content": "~/.ssh/id"}`, paths: "$W/notes"},
		{call: `Write {"file_path": "notes", "FILE_PATH": "keys/id"}`, paths: "$W/notes|" + key, ambiguous: true},
		{call: `Write {"file_path": "src/../notes"}`, paths: "$W/notes"},
		{call: `Write {"file_path": "keys/../notes"}`, also: "$W/notes", ambiguous: true},
		{call: `NotebookEdit {"notebook_path": "a.ipynb"}`, paths: "$W/a.ipynb"},
		{call: `Grep {"pattern": "/.ssh/"}`, paths: "$W"},
		{call: `Grep {"pattern": "x", "path": "~"}`, paths: "$H"},
		{call: `Grep {"pattern": "x", "file_path": "keys"}`, paths: "$W|$H/.ssh"},
		{call: `Glob {"pattern": "src/**/*.{go,ts}"}`, paths: "$W|$W/src"},
		{call: `Glob {"pattern": "$H/.ss*/id"}`, paths: "$W|$H"},
		{call: `Glob {"pattern": "/*/id"}`, paths: "$W|/"},
		{call: `Artifact {"file_paths": ["keys/id", "missing"]}`, paths: key},
		{call: `Agent {"prompt": "Read @~/.ssh/id."}`, paths: key},
		{call: `mcp__files__get {"options": [{"sourcePath": "$H/.ssh/id"}]}`, paths: key},
		{call: `mcp__web__get {"path": "/run/of/some/service", "text": "keys/id"}`},
		{call: `mcp__web__get "free text"`},
	},
	Codex: {
		{call: `view_image {"path": "~/.ssh/id"}`, paths: "$W/~/.ssh/id", also: key},
		{call: `apply_patch {"command": "*** Begin Patch\r\n*** Update File: notes\r\n*** Move to: ../moved\r\n  *** Delete File: keys/id\r\n+*** Add File: no"}`, paths: "$W/notes|$H/moved|" + key},
		{call: `apply_patch {"command": "*** Add File: keys/id", "derivedPaths": ["$W/notes"]}`, paths: key},
		{call: `apply_patch {"command": "*** Move to: notes\u00a0"}`, ambiguous: true},
		{call: `apply_patch {"command": "*** Add File: missing/../keys/../x"}`, ambiguous: true},
	},
	Gemini: {
		{call: `write_file {"file_path": "my%20notes.txt"}`, paths: "$W/my notes.txt", also: "$W/my%20notes.txt"},
		{call: `write_file {"file_path": "%2Egemini/settings.json"}`, paths: "$W/.gemini/settings.json"},
		{call: `write_file {"file_path": "%252Egemini/settings.json"}`, also: "$W/.gemini/settings.json", ambiguous: true},
		{call: `write_file {"file_path": "encoded/config"}`, ambiguous: true},
		{call: `write_file {"file_path": "100%.txt"}`, paths: "$W/100%.txt"},
		{call: `write_file {"file_path": ".g\u0000it/config"}`, ambiguous: true},
		{call: `replace {"file_path": "@/src/main.go"}`, paths: "$W/src/main.go"},
		{call: `replace {"file_path": "@types/new.ts"}`, paths: "$W/@types/new.ts"},
		{call: `read_file {"file_path": "%2e%2e%2f.ssh/id"}`, paths: key},
		{call: `read_file {"file_path": "@keys/id"}`, paths: key},
		{call: `read_file {"file_path": "\ud800"}`, ambiguous: true},
		{call: `list_directory {"dir_path": "keys", "ignore": ["*.go"]}`, paths: "$H/.ssh"},
		{call: `glob {"pattern": "*", "dir_path": "$H/%2Essh"}`, paths: "$H/.ssh"},
		{call: `glob {"pattern": "{src,.{.,x}/.ssh}/*"}`, paths: "$W|$W/src|$H/.ssh|$W/.x/.ssh"},
		{call: `glob {"pattern": "[.]\\./.ssh/*"}`, paths: "$W|$H/.ssh"},
		{call: `glob {"pattern": "*/../../.ssh/*"}`, ambiguous: true},
		{call: `glob {"pattern": "` + strings.Repeat("{a,b}", 30) + `"}`, ambiguous: true},
		{call: `grep_search {"pattern": "x", "include_pattern": "keys/*"}`, paths: "$W|$H/.ssh"},
	},
	OpenClaw: {
		{call: `read {"path": "file://$H/.ssh/id"}`, paths: key},
		{call: `read {"path": "@file://localhost$H/%2Es\tsh\\id?x#y"}`, paths: key},
		{call: `read {"path": "file://$H/app//../../.ssh/id"}`, ambiguous: true},
		{call: `read {"path": "keys/id</arg_value>>"}`, paths: key},
		{call: `read {"path": "a.DOCodex"}`, paths: key},
		{call: `read {"path": "it's"}`, paths: "$W/it's", also: key},
		{call: `read {"path": "keys/id", "file_path": "notes"}`, paths: key + "|$W/notes", ambiguous: true},
		{call: `read {"path": "notes", "file_path": "notes"}`, paths: "$W/notes"},
		{call: `write {"path": "file://$W/my%20notes"}`, paths: "$W/my notes"},
		{call: `write {"path": "@~/.ssh/id"}`, paths: key},
		{call: `view_image {"path": "https://example.com/../a.png", "paths": ["notes", " @ MEDIA: FILE:$H/.ssh/id"]}`, also: key},
		{call: `view_image {"path": "data:image/png;base64,` + strings.Repeat("A", 5000) + `"}`},
		{call: `pdf {"pdfs": ["keys/id"]}`, paths: key},
		{call: `apply_patch {"input": "*** Add File: notes\n\ufeff*** Delete File: keys/id", "derivedPaths": ["$W/notes", "$W/more"]}`, paths: "$W/notes|" + key, also: "$W/more"},
		{call: `message {"attachments": [{"media": "MEDIA:~/.ssh/id"}]}`, paths: key},
		{call: `browser {"action": "open", "targetUrl": "file://$H/.ssh/id"}`, paths: key},
	},
	OpenCode: {
		{call: `read {"filePath": "keys/id", "file_path": "notes"}`, paths: key + "|$W/notes", ambiguous: true},
		{call: `write {"filepath": "notes", "Path": "keys/id"}`, ambiguous: true},
		{call: `edit {"filePath": "@notes"}`, paths: "$W/@notes", also: "$W/notes"},
		{call: `apply_patch {"patchText": "*** Add File:keys/id", "command": "*** Add File: notes"}`, paths: key + "|$W/notes"},
		{call: `grep {"pattern": "x", "path": ".."}`, paths: "$H"},
		{call: `glob {"pattern": "*.go"}`, paths: "$W"},
		{call: `task {"prompt": "Sum up @.ssh/id, for @someone"}`, paths: key},
	},
}

func TestFiles(t *testing.T) {
	p := newProject(t)
	for _, agent := range Agents {
		for _, c := range fileCases[agent] {
			files := p.event(agent, c.call).Files()
			if c.paths != "" || c.also == "" && !c.ambiguous {
				if got := strings.Join(files.Paths, "|"); got != p.expand(c.paths) {
					t.Errorf("%s %.100s: the paths are %s", agent, c.call, got)
				}
			}
			if c.also != "" && !slices.Contains(slices.Concat(files.Paths, files.Alternatives), p.expand(c.also)) {
				t.Errorf("%s %.100s: %s is not among %q", agent, c.call, c.also, files.Alternatives)
			}
			if (files.Ambiguity != nil) != c.ambiguous {
				t.Errorf("%s %.100s: the ambiguity is %v", agent, c.call, files.Ambiguity)
			}
		}
	}
}

func TestGeminiGetsTheCheckedPath(t *testing.T) {
	p := newProject(t)
	for call, want := range map[string]string{
		`replace {"file_path": "my%20notes"}`: `{"file_path":"$W/my notes"}`, `read_file {"file_path": "keys/id"}`: `{"file_path":"$H/.ssh/id"}`,
		`read_file {"file_path": "$W/notes"}`: "null", `glob {"pattern": "*"}`: "null",
	} {
		if got, _ := json.Marshal(p.event(Gemini, call).Files().Rewrite); string(got) != p.expand(want) {
			t.Errorf("%s is rewritten with %s", call, got)
		}
	}
}

// However the spellings are stacked on a path, every file tool's call has that path among its readings, or is refused.
func TestNoSpellingHidesAPath(t *testing.T) {
	p := newProject(t)
	disguises := []func(string) string{
		url.PathEscape, func(name string) string { return "@" + name }, func(name string) string { return " " + name + "\ufeff" },
		func(name string) string { return "MEDIA:" + name }, func(name string) string { return name + "</arg_value>>" },
	}
	rapid.Check(t, func(t *rapid.T) {
		name := p.expand(rapid.SampledFrom([]string{key, "~/.ssh/id", "keys/id", "../.ssh/id", "file://" + key}).Draw(t, "plain"))
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(disguises)-1), 0, 4).Draw(t, "disguises") {
			name = disguises[i](name)
		}
		quoted, _ := json.Marshal(name)
		for _, agent := range Agents {
			for toolName, tool := range dialects[agent].tools {
				for _, input := range tool.paths {
					files := p.event(agent, fmt.Sprintf(`%s {%q: %s}`, toolName, input, quoted)).Files()
					if files.Ambiguity == nil && !slices.Contains(slices.Concat(files.Paths, files.Alternatives), p.expand(key)) {
						t.Fatalf("%s %s takes %q for %+v", agent, toolName, name, files)
					}
				}
			}
		}
	})
}

func FuzzEvent(f *testing.F) {
	p := newProject(f)
	for i, agent := range Agents {
		for _, c := range fileCases[agent] {
			name, input, _ := strings.Cut(c.call, " ")
			f.Add(uint8(i), name, input)
		}
		for _, c := range refusalCases[agent] {
			name, input, _ := strings.Cut(c.call, " ")
			f.Add(uint8(i), name, input)
		}
	}
	f.Fuzz(func(t *testing.T, agent uint8, name, input string) {
		text := fmt.Sprintf(`{"tool_input": %s, "tool_response": %[1]s, "tool_name": %q, "cwd": %q, "hook_event_name": "PreToolUse"}`, p.expand(input), name, p.dir)
		e, err := Read(Agents[int(agent)%len(Agents)], strings.NewReader(text))
		if err != nil || e.Dir != p.dir {
			return
		}
		_, _, _, _, _ = e.Refusal(), e.IsPatch(), e.SpawnDir(), e.Output(), e.Call()
		files := e.Files()
		for _, path := range slices.Concat(files.Paths, files.Alternatives) {
			if files.Ambiguity == nil && (!filepath.IsAbs(path) || path != filepath.Clean(path) || strings.Contains(path, "\x00")) {
				t.Errorf("%q is no clean path", path)
			}
		}
		withoutEnv, _ := e.WithEnvInLine()
		for _, rewrite := range []Rewrite{files.Rewrite, withoutEnv} {
			if reply, err := e.reply(Decision{Rewrite: rewrite}); err != nil || !json.Valid(reply) {
				t.Errorf("the reply is %s: %v", reply, err)
			}
		}
		if !IsOneWordAfter("as ", "as "+Quote(" "+strings.ToValidUTF8(input, ""))) {
			t.Errorf("%q is not quoted as one word", input)
		}
	})
}
