package transcript

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"clawrun/internal/base/display"
	"clawrun/internal/format/shellparse"
)

// Use is a call of a tool, in the same terms for all agents.
type Use struct {
	Tool  string
	Input string // Input is as the model wrote it.
	// Line is the command line that a shell was given, and Dir is its directory if the call names one.
	Line, Dir string
	// A file tool names Paths. It Writes some of them whole, and Deletes others.
	Paths, Writes, Deletes []string
	Content                string // Content is set if the tool writes exactly one file.
	patch                  string
	edits                  []edit
}

type edit struct {
	OldString string `json:"old_string"`
	NewString string `json:"new_string"`
	OldText   string
	NewText   string
}

var shellTools = []string{"bash", "exec", "exec_command", "shell", "shell_command", "local_shell", "mcp__clawrun__run", "clawrun__run"}

func useOf(tool string, input []byte) Use {
	var in struct {
		edit
		Command                     json.RawMessage
		Cmd, Workdir, Path, Content string
		Input                       string
		FilePath                    string `json:"file_path"`
		Edits                       []edit
	}
	_ = json.Unmarshal(input, &in) // Other tools give these fields other types, and some take free text.
	use, path := Use{Tool: tool, Input: string(input), Dir: in.Workdir}, cmp.Or(in.FilePath, in.Path)
	switch name := strings.ToLower(tool); {
	case name == "apply_patch":
		use.readPatch(cmp.Or(in.Input, use.Input))
	case slices.Contains(shellTools, name):
		use.Line = unwrapped(cmp.Or(in.Cmd, lineOf(in.Command)))
	case path == "":
	case name == "write":
		use.Paths, use.Writes, use.Content = []string{path}, []string{path}, in.Content
		use.edits = []edit{{NewText: in.Content}}
	default:
		use.Paths, use.edits = []string{path}, slices.Concat(in.Edits, []edit{in.edit})
	}
	return use
}

// lineOf reads a command that is given either as a line or as a list of arguments.
func lineOf(command json.RawMessage) (line string) {
	var argv []string
	if json.Unmarshal(command, &line) == nil || json.Unmarshal(command, &argv) != nil || len(argv) == 0 {
		return line
	}
	if inner, found := shellparse.Inner(argv); found {
		return inner
	}
	return display.CommandLine(argv)
}

// unwrapped takes off what clawrun's hook has put around a line.
func unwrapped(line string) string {
	if strings.Contains(line, "clawrun") {
		if all := shellparse.Read([]string{"bash", "-c", line}).All; len(all) == 1 && Wrapped(all[0]) != "" {
			return Wrapped(all[0])
		}
	}
	return line
}

// Wrapped returns the LINE of `clawrun as SESSION LINE`, or "".
func Wrapped(argv []string) string {
	if len(argv) == 4 && argv[0] == "clawrun" && argv[1] == "as" {
		return argv[3]
	}
	return ""
}

func (u *Use) readPatch(patch string) {
	u.patch = patch
	for line := range strings.Lines(patch) {
		switch header, path, _ := strings.Cut(strings.TrimSpace(line), " File: "); header {
		case "*** Add":
			u.Paths, u.Writes = append(u.Paths, path), append(u.Writes, path)
		case "*** Delete":
			u.Paths, u.Deletes = append(u.Paths, path), append(u.Deletes, path)
		case "*** Update":
			u.Paths = append(u.Paths, path)
		}
	}
}

// Patch shows the change that a file tool was asked for, or is "".
func (u Use) Patch() string {
	patch := u.patch
	for _, e := range u.edits {
		before, after := cmp.Or(e.OldString, e.OldText), cmp.Or(e.NewString, e.NewText)
		patch += udiff.Unified(u.Paths[0], u.Paths[0], asLines(before), asLines(after))
	}
	return patch
}

func asLines(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
