package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/client"
)

// These are the exit statuses that clawrun itself uses.
const (
	exitConflict = 1
	ExitUsage    = 2
	ExitHeld     = 75
	ExitDenied   = 77
	exitTimedOut = 124
	ExitFailed   = 125
)

// Report prints an error and returns its exit status. For bad usage, it returns the argument misuse.
func Report(err error, misuse int) int {
	failure := api.AsFailure(err)
	Say(failure.Message)
	Announce(failure.Notice)
	switch failure.Kind {
	case api.Misused:
		return misuse
	case api.UnknownID, api.Expired:
		return ExitUsage
	case api.Conflicts:
		sayConflicts(failure)
		return exitConflict
	case api.Denied:
		return ExitDenied
	case api.Held:
		return ExitHeld
	default:
		return ExitFailed
	}
}

// Say writes clawrun's own lines to stderr.
func Say(lines ...string) {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString("clawrun: " + display.Harmless(strings.ReplaceAll(line, "\n", "; ")) + "\n")
	}
	if text.Len() > 0 {
		fmt.Fprint(os.Stderr, text.String())
	}
}

func sayConflicts(failure *api.Failure) {
	const most = 20
	// Many files may hold one part of a repository.
	conflicts := slices.CompactFunc(slices.Clone(failure.Conflicts), func(a, b api.Conflict) bool {
		return a.Git != nil && b.Git != nil && a.Git.Text == b.Git.Text
	})
	for _, conflict := range conflicts[:min(most, len(conflicts))] {
		line := fmt.Sprintf("  %s: %s", display.Word(conflict.Path), conflict.Reason)
		if conflict.Git != nil {
			line = "  " + conflict.Git.Text
		}
		switch {
		case conflict.InUse:
			line += " (end that first; `clawrun ps` lists the jobs)"
		case conflict.By != "":
			line += " (last by operation " + conflict.By + ")"
		case conflict.Later:
			line += " (outside clawrun)"
		}
		Say(line)
	}
	if len(conflicts) > most {
		Say(fmt.Sprintf("  and %d more, which --json lists", len(conflicts)-most))
	}
	width := 0
	for i, remedy := range failure.Remedies {
		if width = max(width, min(60, len(remedy.Command))); i == 0 {
			Say("ways forward:")
		}
	}
	for _, remedy := range failure.Remedies {
		Say(fmt.Sprintf("  %-*s  # %s", width, remedy.Command, remedy.Effect))
	}
}

// Announce tells the user that an operation waits for them, if one does.
func Announce(notice *api.Notice) {
	if notice == nil {
		return
	} else if err := client.Announce(notice); err != nil {
		Say(err.Error())
	}
}

// ChangeName returns the path of a change, with the old one of a rename, or else the object of a database.
func ChangeName(change api.Change) string {
	if change.Database != "" {
		return change.Object()
	}
	slash := ""
	if change.Type == "directory" {
		slash = "/"
	}
	name := display.InHome(change.Path, Home()) + slash
	if change.From != "" {
		name = display.InHome(change.From, Home()) + slash + " -> " + name
	}
	return name
}

// Home returns the user's home directory free of symlinks, as history names it, or "".
func Home() string {
	home.once.Do(func() {
		if dir := os.Getenv("HOME"); filepath.IsAbs(dir) {
			home.dir, _ = filepath.EvalSymlinks(dir)
		}
	})
	return home.dir
}

var home struct {
	once sync.Once
	dir  string
}

// ChangeLines lists what happened to repositories, and then the changes that this leaves out.
func ChangeLines(git api.GitAccount, changes []api.Change) (lines []string) {
	for _, line := range git.Git.Lines() {
		lines = append(lines, "  "+GitLabel(line)+"  "+line)
	}
	for _, change := range git.Uncovered(changes) {
		lines = append(lines, ChangeLine(change))
	}
	return lines
}

// GitLabel returns the first column for one of the lines about repositories. An indented line has a blank one.
func GitLabel(line string) string {
	if strings.HasPrefix(line, " ") {
		return "        "
	}
	return "git     "
}

// ChangeLine is one line of a list of changes.
func ChangeLine(change api.Change) string {
	return fmt.Sprintf("  %-8s  %s", change.Change, ChangeName(change))
}
