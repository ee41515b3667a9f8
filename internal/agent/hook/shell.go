package hook

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Line returns the command line of a shell tool.
func (e Event) Line() string { return e.text("command") }

// InBackground reports whether the agent will not wait for the line.
func (e Event) InBackground() bool {
	return e.Tool == "Monitor" ||
		slices.ContainsFunc([]string{"run_in_background", "is_background", "background"}, func(key string) bool { return string(e.Input[key]) == "true" })
}

// WithLine returns the rewrite that runs another line.
func WithLine(line string) Rewrite { return rewriteText("command", line) }

// choosesAccess reports whether clawrun takes its state, session, workspace or profile from a variable.
func choosesAccess(name string) bool {
	return strings.HasPrefix(name, "CLAWRUN_") || slices.Contains([]string{"HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "CLAUDE_CODE_SESSION_ID"}, name)
}

// setsVariables returns why a tool's env input is refused, or "". The agent passes that input to clawrun, outside the sandbox.
func setsVariables(e Event) string {
	var env map[string]string
	if e.has("env") && json.Unmarshal(e.Input["env"], &env) != nil {
		return "its env is not an object of strings; set the variables in the command itself"
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) {
			return fmt.Sprintf("%.100q in its env is not the name of a variable; leave it out", name)
		} else if choosesAccess(strings.ToUpper(name)) {
			return fmt.Sprintf("%s in its env would reach clawrun, whose workspace and profile only the user chooses; leave it out, and set in the line itself what only the command needs", name)
		}
	}
	return ""
}

// WithEnvInLine moves a tool's env input into its command line, and returns that line. Many variables
// tell clawrun where secrets lie or what to run, so none that the model sets may reach clawrun itself.
// The call must have passed Refusal.
func (e Event) WithEnvInLine() (Rewrite, string) {
	var env map[string]string
	if json.Unmarshal(e.Input["env"], &env) != nil || len(env) == 0 {
		return nil, e.Line()
	}
	words := []string{"export"}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, name+"="+Quote(env[name]))
	}
	line := strings.Join(words, " ") + "; " + e.Line()
	rewrite := WithLine(line)
	rewrite["env"] = json.RawMessage("{}")
	return rewrite, line
}
