package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
)

// applySnapshot returns the model's own line from the script in which Codex wraps it, so that policy and history get that line.
// The script sources a snapshot of the user's login shell and execs a new shell, which keeps only the variables. They are
// read here instead, since the model's code must never run beside the agent. Any other script runs whole, as the command.
func applySnapshot(script string) string {
	if prologue, snapshot, line, is := unwrapSnapshot(script); is {
		text, _ := os.ReadFile(snapshot) // Codex also goes on without it.
		for name, value := range exportsOf(string(text)) {
			switch {
			case strings.HasPrefix(name, "CLAWRUN_"), strings.Contains(prologue, "${"+name+"+x}"): // The prologue names those that Codex sets itself.
			case name == "PATH": // Codex's own directories have rg and apply_patch.
				dirs := filepath.SplitList(value)
				own := slices.DeleteFunc(filepath.SplitList(os.Getenv(name)), func(dir string) bool {
					return slices.Contains(dirs, dir) || !strings.Contains(filepath.Base(dir), "codex-")
				})
				_ = os.Setenv(name, strings.Join(append(own, dirs...), ":"))
			default:
				_ = os.Setenv(name, value)
			}
		}
		return line
	}
	return strings.ReplaceAll(script, "\nexec '"+api.StandInDir+"/", "\nexec '/bin/")
}

func unwrapSnapshot(script string) (prologue, snapshot, line string, is bool) {
	prologue, last, _ := strings.Cut(script, "\nexec '")
	_, quoted, hasLine := strings.Cut(last, "' -c '")
	_, sourced, _ := strings.Cut("\n"+prologue, "\nif . '")
	snapshot, _, hasSnapshot := strings.Cut(sourced, "' >/dev/null 2>&1; then")
	quoted, closed := strings.CutSuffix(quoted, "'")
	const quote = `'"'"'`
	is = hasLine && hasSnapshot && closed && filepath.Base(filepath.Dir(snapshot)) == "shell_snapshots" && !strings.Contains(strings.ReplaceAll(quoted, quote, ""), "'")
	return prologue, strings.ReplaceAll(snapshot, quote, "'"), strings.ReplaceAll(quoted, quote, "'"), is
}

// exportsOf reads what bash's `declare -xp` printed at the end of a snapshot.
func exportsOf(snapshot string) map[string]string {
	exports := map[string]string{}
	_, rest, more := strings.Cut(snapshot, "\n# exports")
	for more {
		if _, rest, more = strings.Cut(rest, "\ndeclare -"); !more {
			break
		}
		_, rest, _ = strings.Cut(rest, " ")
		end := strings.IndexAny(rest, "=\n")
		if end < 0 || rest[end] != '=' {
			continue
		}
		value, after, known := cutQuoted(rest[end+1:])
		if known {
			exports[rest[:end]] = value
		}
		rest = after
	}
	return exports
}

// cutQuoted reads one word in either form that bash prints: "text" or $'text'.
func cutQuoted(text string) (value, rest string, known bool) {
	closing := byte('"')
	if rest, known = strings.CutPrefix(text, `"`); !known {
		closing = '\''
		rest, known = strings.CutPrefix(text, "$'")
	}
	var read []byte
	for known && rest != "" {
		switch {
		case rest[0] == closing:
			return string(read), rest[1:], true
		case rest[0] != '\\' || len(rest) == 1:
			read, rest = append(read, rest[0]), rest[1:]
		case closing == '"':
			read, rest = append(read, rest[1]), rest[2:]
		case rest[1] == 'E':
			read, rest = append(read, '\x1b'), rest[2:]
		default:
			char, _, tail, err := strconv.UnquoteChar(rest, closing)
			read, rest, known = append(read, byte(char&0xff)), tail, err == nil
		}
	}
	return "", text, false
}
