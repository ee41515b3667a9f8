package outside

import (
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
)

// fileCommand is a simple command that makes, moves or removes the paths that it names.
type fileCommand struct {
	verb  string
	paths []string
}

// fileCommands reads them from the text, following its cd. That is a guess, so it may only choose among ways that are all safe.
func (c Command) fileCommands() (found []fileCommand) {
	dir := c.Dir
	for _, argv := range c.Text.Commands {
		verb, args, from := path.Base(argv[0]), argv[1:], dir
		if verb == "git" && len(args) > 2 && args[0] == "-C" {
			from, args = Rules{}.place(c, dir, args[1]), args[2:]
		}
		args = slices.DeleteFunc(slices.Clone(args), func(word string) bool { return word == "" || word[0] == '-' })
		if verb == "git" && len(args) > 2 && args[0] == "worktree" {
			verb, args = "worktree "+args[1], args[2:]
		}
		command := fileCommand{verb: verb}
		for _, word := range args {
			command.paths = append(command.paths, Rules{}.place(c, from, word))
		}
		switch verb {
		case "cd", "pushd":
			dir = append(command.paths, c.Getenv("HOME"))[0]
		case "rm", "rmdir", "mv", "mkdir", "touch", "worktree add", "worktree move", "worktree remove":
			found = append(found, command)
		}
	}
	return found
}

// Uproots reports whether the command seems to remove or move dir itself, or to move something in or out of it.
func (c Command) Uproots(dir string) bool {
	inside := func(name string) bool { return safefs.Within(name, dir) }
	return slices.ContainsFunc(c.fileCommands(), func(command fileCommand) bool {
		switch command.verb {
		case "mkdir", "touch", "worktree add":
			return false
		case "mv":
			if slices.ContainsFunc(command.paths, inside) && slices.ContainsFunc(command.paths, func(name string) bool { return !inside(name) }) {
				return true
			}
		case "worktree move", "worktree remove": // Git also finds a worktree by its last name.
			if path.Base(command.paths[0]) == path.Base(dir) {
				return true
			}
		}
		return safefs.MatchesAbove(command.paths, dir)
	})
}

// ChangesVisible reports whether the command names, as something to change, a visible path in home that is in none of the roots.
func (c Command) ChangesVisible(home string, roots []string) bool {
	return home != "" && slices.ContainsFunc(c.fileCommands(), func(command fileCommand) bool {
		return slices.ContainsFunc(command.paths, func(name string) bool {
			return strings.HasPrefix(name, home+"/") && !(Rules{Home: home}).IsDotPath(name) && !safefs.WithinAny(name, roots)
		})
	})
}
