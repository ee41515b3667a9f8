package hint

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/bounds"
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
		paths := f.mentioned(regexp.MustCompile(`(?i)read-only file system`).ReplaceAllString(line, ""))
		if hint := cmp.Or(f.withheld(paths), f.hostDirectory(paths, line)); hint != "" {
			return hint
		}
		if lower := strings.ToLower(line); strings.Contains(lower, "read-only file system") || strings.Contains(lower, "erofs") {
			return f.readOnly(paths, strings.Contains(lower, "mkdir") || strings.Contains(lower, "directory"))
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
			return f.allow("took the credentials out of "+name, api.GrantPath, name)
		case f.Hides(name) && f.isMemory(name):
			return name + " is hidden from commands; " + useFileTools
		case f.Hides(name):
			return f.allow(name+" is hidden from commands, as it may hold secrets", api.GrantPath, name)
		case f.isHostScratch(name) && !strings.Contains(strings.Join(f.Argv, " "), name) && f.match(`(?i)no such file|not found|ENOENT`) != nil:
			return f.notCopiedIn(name)
		}
	}
	return ""
}

// hostDirectory explains a missing directory of the host's /tmp. Unlike a file, it is not copied in when a command names it.
func (f Failure) hostDirectory(paths []safefs.Resolution, line string) string {
	for _, found := range paths {
		name := found.Path
		if strings.Contains(path.Base(found.Missing), "*") {
			name = path.Dir(found.Missing)
		}
		if f.isHostScratch(name) && safefs.FileType(name) == unix.S_IFDIR && strings.Contains(line, name) && strings.Contains(strings.ToLower(line), "no such file") {
			return f.notCopiedIn(name)
		}
	}
	return ""
}

func (f Failure) notCopiedIn(name string) string {
	return f.allow(name+" is in the host's /tmp, from which only the files that a command names in full are copied in", api.GrantPath, name, "--read")
}

const useFileTools = "it is the agent's own memory, so use the agent's tools for reading and editing files, whose changes can be undone"

func (f Failure) isMemory(name string) bool {
	return slices.ContainsFunc(f.Memory, func(pattern string) bool { return safefs.MatchesAbove([]string{resolved(pattern)}, name) })
}

func (f Failure) isHostScratch(name string) bool {
	return safefs.WithinAny(path.Dir(name), []string{"/tmp", "/var/tmp"}) && !safefs.WithinAny(name, slices.Concat(f.Roots, f.Shown, []string{f.Home})) &&
		!slices.ContainsFunc(f.Roots, func(root string) bool { return safefs.Within(root, name) })
}

// readOnly explains a write outside the workspace. A command with no workspace gets another hint instead, unless it ran in home.
func (f Failure) readOnly(paths []safefs.Resolution, makesDirectory bool) string {
	home := resolved(f.Home)
	if (f.NoWorkspace || len(f.Roots) == 0) && !safefs.Within(f.Dir, home) {
		return ""
	}
	// The program that complains is often named too, but before the path.
	for _, found := range paths {
		// The hint offers the narrowest grant: the directory that is being made, or else the one that is written in.
		dir, flags := found.Path, []string(nil)
		switch {
		case found.Missing != "" && (found.Missing != found.Path || makesDirectory):
			if flags = []string{"--write"}; !makesDirectory {
				dir = path.Dir(found.Path)
			}
		case safefs.FileType(found.Path) != unix.S_IFDIR:
			dir = path.Dir(found.Path)
		}
		blocked := "blocked writing to " + found.Path + ", which is outside the workspace; "
		switch {
		case safefs.WithinAny(found.Path, f.Roots), safefs.WithinAny(found.Path, []string{"/proc", "/sys", "/dev"}), dir == "/":
		case f.isMemory(found.Path):
			return blocked + useFileTools
		case f.NoWorkspace:
			return blocked + f.howToHold(found.Path, home) + "to write there directly, change to a project, or name a directory with --workspace"
		case slices.Contains(f.Caches, dir):
			return blocked + f.howToHold(found.Path, home) + noNarrowGrant
		default:
			return blocked + f.howToHold(found.Path, home) + f.user().OfferWriting(dir, flags...)
		}
	}
	return "blocked a write outside the workspace; name the file by its absolute path, and clawrun says what would allow it"
}

// howToHold returns the clause that says how a write to home could be held instead of refused, or "".
func (f Failure) howToHold(name, home string) string {
	switch {
	case !safefs.Within(name, home):
	case bounds.Fixes(f.Bounds, "filesystem.outside") != "":
		return bounds.Fixes(f.Bounds, "filesystem.outside") + "; "
	case f.HomeReadOnly:
		return `it would be held for approval if filesystem.outside were "hold", which the user can set in the profile ` + f.Profile + " or in .clawrun.toml; otherwise, "
	case f.Live:
		return "this command was live, so run that step as a command of its own, with no --live, server or &, and it is held for approval; otherwise, "
	}
	return ""
}
