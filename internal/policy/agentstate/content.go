package agentstate

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/protected"
)

// Verdict is what becomes of a file's new content.
type Verdict struct {
	// Now is the content that the file gets at once.
	Now []byte
	// Waits is set if the rest is held, and Keys has that rest if it can be told by key.
	Waits bool
	Keys  Edit
}

// Judge compares the versions of a settings file or a guarded one.
func (l *Layout) Judge(absolute string, before, after []byte) Verdict {
	file, isSettings := l.settingsAt(absolute)
	if bytes.Equal(before, after) || !isSettings && strings.Contains(absolute, "/skills/") && path.Ext(absolute) == ".md" && protected.IsPlainPrompt(after) {
		return Verdict{Now: after}
	} else if !isSettings {
		return Verdict{Now: before, Waits: true}
	}
	trusted := l.workspace
	if protected.HasSettingsOf(l.agent, trusted) {
		trusted = "" // Trusting this workspace would let a later start run what it has.
	}
	free, held, err := file.keys.split(file.name, trusted, before, after)
	switch {
	case err != nil:
		return Verdict{Now: before, Waits: true}
	case len(held) == 0:
		return Verdict{Now: after}
	}
	if part, err := free.Apply(file.name, before, after); err == nil && len(free) > 0 {
		if _, leaked, err := file.keys.split(file.name, trusted, before, part); err == nil && len(leaked) == 0 {
			before = part
		}
	}
	return Verdict{Now: before, Waits: true, Keys: held}
}

// Redo makes the held keys of one version in the content that the file has now.
func (l *Layout) Redo(absolute string, keys Edit, now, version []byte) ([]byte, error) {
	file, _ := l.settingsAt(absolute)
	return keys.Apply(file.name, now, version)
}

var scriptExtensions = []string{".sh", ".bash", ".zsh", ".fish", ".py", ".rb", ".js", ".mjs", ".cjs", ".ts"}

// IsScript reports whether a name is one that an interpreter runs.
func IsScript(absolute string) bool { return slices.Contains(scriptExtensions, path.Ext(absolute)) }

// IsProgram reports whether there is a file at a path that the user's settings could run, such as a status line's script.
func IsProgram(absolute string) bool {
	stat, _ := safefs.Lstat(absolute)
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		stat, _ = safefs.Lstat(safefs.Resolve(absolute, safefs.FileType).Path)
	}
	return stat.Mode&unix.S_IFMT == unix.S_IFREG && (stat.Mode&0o111 != 0 && !safefs.MatchesAnywhere(neverRun, absolute[1:]) || IsScript(absolute))
}

// neverRun has the names of data that is executable only by accident, as on a filesystem without modes.
var neverRun = []string{"*.json", "*.jsonl", "*.log", "*.md", "*.db*", "*.sqlite*", "file-history"}
