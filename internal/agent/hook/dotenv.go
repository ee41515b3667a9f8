package hook

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
)

// CheckEnvironment returns an error if a variable that steers clawrun may have come from
// a project's .env file. The agent has loaded that into itself, and so into hooks and commands.
func (e Event) CheckEnvironment() error {
	var names []string
	for _, variable := range os.Environ() {
		// HOME cannot come from a .env file, since it is always set and a file never replaces a variable.
		if name, _, _ := strings.Cut(variable, "="); choosesAccess(name) && name != "HOME" {
			names = append(names, regexp.QuoteMeta(name))
		}
	}
	if len(names) == 0 {
		return nil
	}
	for _, file := range e.dotenvFiles() {
		if name := assigned(file, names); name != "" {
			return fmt.Errorf("no tool runs, since the agent loads %s from %s, where a command could have put it; "+
				"the user can take it out of that file, set it in their shell if they want it, and restart the agent", name, display.Word(file))
		}
	}
	return nil
}

// dotenvFiles returns the .env files that the agent may have loaded, except the user's own in their home directory.
func (e Event) dotenvFiles() (files []string) {
	switch e.Agent {
	case Gemini:
		for dir := filepath.Clean(e.Dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			files = append(files, dir+"/.gemini/.env", dir+"/.env")
		}
	case OpenClaw:
		if dir, err := os.Getwd(); err == nil { // Hooks inherit the gateway's directory.
			files = append(files, dir+"/.env")
		}
	default:
	}
	home := filepath.Clean(os.Getenv("HOME"))
	return slices.DeleteFunc(files, func(file string) bool {
		return slices.Contains([]string{home + "/.env", home + "/.gemini/.env", home + "/.openclaw/.env"}, file)
	})
}

// assigned returns the first of the variables that a file sets, or "".
func assigned(name string, variables []string) string {
	file, err := safefs.Peek(name)
	if err != nil {
		return "" // The agent could not read the file either.
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	const blanks = `[\s\v\p{Z}\x{FEFF}]*`
	assignment := regexp.MustCompile(`(?:^|[\n\r\x{2028}\x{2029}])` + blanks + `(?:export)?` + blanks + `(` + strings.Join(variables, "|") + `)` + blanks + `[=:]`)
	at := assignment.FindReaderSubmatchIndex(bufio.NewReader(file))
	if at == nil {
		return ""
	}
	variable := make([]byte, at[3]-at[2])
	if _, err := file.ReadAt(variable, int64(at[2])); err != nil {
		return "a setting of clawrun's"
	}
	return string(variable)
}
