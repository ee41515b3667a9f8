package hint

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
)

// mentioned returns where the paths in a text lead on the host, last first.
func (f Failure) mentioned(text string) []safefs.Resolution {
	const most = 100
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`‘’“”:;,|&<>()[]=", r) })
	// A quoted path may have spaces.
	words = append(words, slices.DeleteFunc(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("\n\"'‘’:", r) }),
		func(phrase string) bool { return !strings.HasPrefix(phrase, "/") || !strings.Contains(phrase, " ") })...)
	var found []safefs.Resolution
	for _, word := range slices.Backward(words) {
		for _, home := range []string{"~/", "$HOME/", "${HOME}/"} {
			if rest, inHome := strings.CutPrefix(word, home); inHome {
				word = f.Home + "/" + rest
			}
		}
		if !path.IsAbs(word) {
			word = f.Dir + "/" + word
		}
		if found = append(found, safefs.Resolve(word, safefs.FileType)); len(found) == most {
			break
		}
	}
	return found
}

func (f Failure) pathInErrors() string {
	lines := strings.Split(f.Errors, "\n")
	for _, line := range slices.Backward(lines[max(0, len(lines)-20):]) {
		paths := f.mentioned(line)
		if hint := f.withheld(paths); hint != "" {
			return hint
		}
		if lower := strings.ToLower(line); strings.Contains(lower, "read-only file system") || strings.Contains(lower, "erofs") {
			return f.readOnly(paths)
		}
	}
	return ""
}

func (f Failure) pathInCommand() string { return f.withheld(f.mentioned(strings.Join(f.Argv, "\n"))) }

func (f Failure) withheld(paths []safefs.Resolution) string {
	for _, found := range paths {
		switch name := found.Path; {
		case found.Missing != "":
		case safefs.WithinAny(name, f.Sealed):
			return name + " is clawrun's own state, which commands never see; read it outside clawrun"
		case slices.Contains(f.Redacted, name) && f.match(`(?i)auth|401|403|token|password`) != nil:
			return f.allow("took the credentials out of "+name, "path", name)
		case f.isHidden(name):
			return f.allow(name+" is hidden from commands", "path", name)
		}
	}
	return ""
}

// isHidden goes by the nearest of the paths that hide or show.
func (f Failure) isHidden(name string) bool {
	for dir := name; dir != "/"; dir = path.Dir(dir) {
		if slices.Contains(f.Shown, dir) {
			return false
		}
		if slices.Contains(f.Hidden, dir) {
			return true
		}
	}
	return false
}

// readOnly leaves a command without a workspace to the hint that it gets anyway.
func (f Failure) readOnly(paths []safefs.Resolution) string {
	if len(f.Roots) == 0 {
		return ""
	}
	// The program that complains is often named too, but before the path.
	for _, found := range paths {
		dir := found.Path
		if found.Missing != "" {
			dir = path.Dir(found.Missing)
		} else if safefs.FileType(dir) != unix.S_IFDIR {
			dir = path.Dir(dir)
		}
		if !safefs.WithinAny(found.Path, f.Roots) && !safefs.WithinAny(found.Path, []string{"/proc", "/sys", "/dev"}) && dir != "/" {
			return f.allow("blocked writing to "+found.Path+", which is outside the workspace", "path", dir)
		}
	}
	return f.allow("blocked a write outside the workspace", "path", "DIRECTORY")
}
