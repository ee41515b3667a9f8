package hook

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Use says what a tool does.
type Use int

// The uses.
const (
	Unknown Use = iota
	Shell
	OwnMCP // runs a line through `clawrun mcp`
	Reads
	Edits
)

// Tools has the tools of each agent that the hook checks or records. It only counts the others.
var Tools = map[Agent]map[string]Use{
	Claude: {"Bash": Shell, "mcp__clawrun__run": OwnMCP, "Read": Reads, "Grep": Reads, "Glob": Reads, "Write": Edits, "Edit": Edits, "MultiEdit": Edits, "NotebookEdit": Edits},
	Codex:  {"Bash": Shell, "mcp__clawrun__run": OwnMCP, "view_image": Reads, "apply_patch": Edits},
	Gemini: {
		"run_shell_command": Shell, "mcp_clawrun_run": OwnMCP, "read_file": Reads, "grep_search": Reads, "list_directory": Reads, "write_file": Edits, "replace": Edits,
	},
	OpenClaw: {"exec": Shell, "clawrun__run": OwnMCP, "read": Reads, "ls": Reads, "write": Edits, "edit": Edits, "apply_patch": Edits},
	OpenCode: {
		"bash": Shell, "clawrun_run": OwnMCP, "read": Reads, "grep": Reads, "glob": Reads, "write": Edits, "edit": Edits, "multiedit": Edits, "patch": Edits, "apply_patch": Edits,
	},
}

// Use returns what the event's tool does.
func (e Event) Use() Use { return Tools[e.Agent][e.Tool] }

// Line returns the command line of a shell tool.
func (e Event) Line() string { return e.text("command") }

// InBackground reports whether the agent will not wait for the line.
func (e Event) InBackground() bool {
	return slices.ContainsFunc([]string{"run_in_background", "is_background", "background"}, func(key string) bool { return string(e.Input[key]) == "true" })
}

// IsPatch reports whether a line is nothing but a patch in a here-document. Codex
// runs no shell for that, and calls the hook again as for its own tool.
func (e Event) IsPatch() bool {
	found := regexp.MustCompile(`^apply_patch << ?('?)(\w+)('?)\n(\*\*\* Begin Patch\n(?s:.*)\n\*\*\* End Patch\n)(\w+)\n?$`).FindStringSubmatch(e.Line())
	if e.Agent != Codex || found == nil {
		return false
	}
	quote, word, body := found[1], found[2], found[4]
	return quote == found[3] && word == found[5] && !strings.Contains(body, "\n"+word+"\n") && (quote != "" || !strings.ContainsAny(body, "$`\\"))
}

var patchHeaders = []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"}

// Written returns the paths of a file tool, as the model wrote them.
func (e Event) Written() (paths []string) {
	if !strings.HasSuffix(e.Tool, "patch") {
		return slices.DeleteFunc([]string{e.text("file_path", "filePath", "notebook_path", "path", "dir_path")}, func(name string) bool { return name == "" })
	}
	// OpenClaw has resolved them already.
	if json.Unmarshal(e.Input["derivedPaths"], &paths) == nil && len(paths) > 0 {
		return paths
	}
	for line := range strings.Lines(e.text("command", "input", "patchText", "patch")) {
		for _, header := range patchHeaders {
			if name, found := strings.CutPrefix(strings.TrimSpace(line), header); found {
				paths = append(paths, strings.TrimSpace(name))
			}
		}
	}
	return paths
}

// Paths returns the absolute paths of a file tool, as its agent reads them.
func (e Event) Paths() (paths []string) {
	for _, name := range e.Written() {
		if e.Agent == OpenClaw || e.Agent == Gemini {
			if _, err := os.Lstat(filepath.Join(e.Dir, name)); err != nil {
				name = strings.TrimPrefix(name, "@")
			}
		}
		if rest, inHome := strings.CutPrefix(name, "~/"); inHome && (e.Agent == OpenClaw || e.Agent == Claude) {
			name = filepath.Join(os.Getenv("HOME"), rest)
		} else if !filepath.IsAbs(name) {
			name = filepath.Join(e.Dir, name)
		}
		if paths = append(paths, filepath.Clean(name)); strings.Contains(name, "/../") {
			paths = append(paths, name) // past a symlink, the kernel and the agent's library may disagree
		}
	}
	return paths
}

// OwnNotes returns the patterns of the directories where the agent keeps plans, memory and long outputs.
func (e Event) OwnNotes() []string {
	home := os.Getenv("HOME")
	switch e.Agent {
	case Claude:
		dir := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home+"/.claude")
		return []string{
			dir + "/plans", dir + "/agent-memory", dir + "/projects/*/memory", dir + "/projects/*/*/tool-results",
			cmp.Or(os.Getenv("CLAUDE_CODE_TMPDIR"), os.TempDir()) + "/claude-" + strconv.Itoa(os.Getuid()),
		}
	case Gemini:
		dir := cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home) + "/.gemini/tmp/*"
		return []string{dir + "/memory", dir + "/plans", dir + "/*/plans", dir + "/tool-outputs"}
	case OpenCode:
		dir := cmp.Or(os.Getenv("XDG_DATA_HOME"), home+"/.local/share") + "/opencode"
		return []string{dir + "/plans", dir + "/tool-output"}
	default:
		return nil
	}
}
