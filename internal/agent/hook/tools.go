package hook

import "fmt"

// Use says what a tool does.
type Use int

// These are the things that a tool can do.
const (
	// Unknown is any other tool, such as an MCP server's. Inputs that look like paths are checked as reads.
	Unknown Use = iota
	Shell
	OwnMCP // The tool runs a line through `clawrun mcp`.
	Reads
	Lists    // The tool lists the names in a whole tree.
	Searches // The tool reads the content of a whole tree.
	Edits
)

// tool says what one of an agent's tools does, and which of its inputs name files.
type tool struct {
	use Use
	// paths names the inputs that hold one or more paths, and globs the inputs that hold patterns below the first path.
	paths, globs []string
	// patch names the input that holds a patch, and prompt the input whose @mentions the agent reads as files.
	patch, prompt string
	// takesURLs is set where a path may be a web address or inline data instead.
	takesURLs bool
	// refusal returns why a call would act outside the sandbox and history, with the remedy, or "".
	refusal func(Event) string
}

// dialect describes one agent's tools, and how it resolves their paths.
type dialect struct {
	// spellings are the transformations that its file tools apply to a path from the model.
	spellings []spelling
	tools     map[string]tool
}

func uses(use Use, paths ...string) tool { return tool{use: use, paths: paths} }

// dialects describes each agent, according to the source code of the releases that the Makefile pins.
var dialects = map[Agent]dialect{
	Claude: {
		spellings: []spelling{trimmed, inHome},
		tools: map[string]tool{
			"Bash": uses(Shell), "Monitor": uses(Shell), "mcp__clawrun__run": uses(OwnMCP),
			"Read": uses(Reads, "file_path"), "LSP": uses(Reads, "filePath"), "Grep": uses(Searches, "path"),
			"Glob":  {use: Lists, paths: []string{"path"}, globs: []string{"pattern"}},
			"Write": uses(Edits, "file_path"), "Edit": uses(Edits, "file_path"), "MultiEdit": uses(Edits, "file_path"), "NotebookEdit": uses(Edits, "notebook_path"),
			"Agent": {prompt: "prompt"}, "Skill": {prompt: "args"},
			"EnterWorktree": {refusal: makesWorktree}, "ExitWorktree": {refusal: removesWorktree},
			"PowerShell": {refusal: always("its shell is not clawrun; use the Bash tool")},
			"Artifact":   {refusal: given("out_dir", writesUnrecorded)},
		},
	},
	Codex: {
		tools: map[string]tool{
			"Bash": uses(Shell), "mcp__clawrun__run": uses(OwnMCP), "view_image": uses(Reads, "path"), "apply_patch": {use: Edits, patch: "command"},
		},
	},
	Gemini: {
		spellings: []spelling{withoutAtOrRoot, decoded},
		tools: map[string]tool{
			"run_shell_command": uses(Shell), "mcp_clawrun_run": uses(OwnMCP),
			"read_file": uses(Reads, "file_path"), "list_directory": uses(Reads, "dir_path"),
			"glob":                {use: Lists, paths: []string{"dir_path"}, globs: []string{"pattern"}},
			"grep_search":         {use: Searches, paths: []string{"dir_path"}, globs: []string{"include_pattern"}},
			"search_file_content": {use: Searches, paths: []string{"dir_path"}, globs: []string{"include_pattern", "include"}},
			"read_many_files":     {refusal: always("its patterns follow symlinks that cannot be checked beforehand; use read_file, or a shell command")},
			"write_file":          uses(Edits, "file_path"), "replace": uses(Edits, "file_path"),
		},
	},
	OpenClaw: {
		spellings: []spelling{repaired, withoutAt, fromFileURL, inHome},
		tools: map[string]tool{
			"exec": uses(Shell), "bash": uses(Shell), "clawrun__run": uses(OwnMCP), "read": uses(Reads, "path"), "ls": uses(Reads, "path"),
			"view_image": {use: Reads, paths: []string{"path", "paths"}, takesURLs: true},
			"pdf":        {use: Reads, paths: []string{"pdf", "pdfs"}, takesURLs: true},
			"write":      uses(Edits, "path"), "edit": uses(Edits, "path"), "apply_patch": {use: Edits, patch: "input"},
			"terminal":    {refusal: unlessAction("it would type into the user's own shell; use exec", "list", "read", "resize", "close")},
			"plugins":     {refusal: unlessAction(changesAgent, "list", "inspect", "search")},
			"gateway":     {refusal: unlessAction(changesAgent, "config.get", "config.schema.lookup", "update.run", "restart")},
			"openclaw":    {refusal: always(changesAgent)},
			"nodes":       {refusal: given("outPath", writesUnrecorded)},
			"automations": {refusal: schedulesCommand}, "cron": {refusal: schedulesCommand},
		},
	},
	OpenCode: {
		tools: map[string]tool{
			"bash": uses(Shell), "clawrun_run": uses(OwnMCP), "read": uses(Reads, "filePath"), "lsp": uses(Reads, "filePath"),
			"grep": uses(Searches, "path"), "list": uses(Lists, "path"), "glob": {use: Lists, paths: []string{"path"}, globs: []string{"pattern"}},
			"write": uses(Edits, "filePath"), "edit": uses(Edits, "filePath"), "multiedit": uses(Edits, "filePath"),
			"apply_patch": {use: Edits, patch: "patchText"}, "patch": {use: Edits, patch: "patchText"},
			"task": {prompt: "prompt"},
		},
	},
}

func (e Event) tool() tool { return dialects[e.Agent].tools[e.Tool] }

// Use returns what the event's tool does.
func (e Event) Use() Use {
	if e.Tool == "Monitor" && !e.has("command") {
		return Unknown // This call watches a socket, and runs no command.
	}
	return e.tool().use
}

// Refusal returns an error for a call that no profile allows, since it would act outside the sandbox and history.
func (e Event) Refusal() error {
	check := e.tool().refusal
	if e.Use() == Shell {
		check = setsVariables
	}
	if check == nil {
		return nil
	} else if reason := check(e); reason != "" {
		return fmt.Errorf("refused %s, since %s", e.Tool, reason)
	}
	return nil
}
