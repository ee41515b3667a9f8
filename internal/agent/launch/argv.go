package launch

import (
	"path/filepath"
	"slices"
	"strings"
)

// ownArguments returns the index at which the agent's own arguments begin. With a launcher, they follow the package or script.
func ownArguments(argv []string) int {
	if !slices.Contains([]string{"npx", "pnpx", "bunx", "node"}, filepath.Base(argv[0])) {
		return 1
	}
	for i := 1; i < len(argv); i++ {
		if slices.Contains([]string{"-p", "--package", "-r", "--require", "--import"}, argv[i]) {
			i++
		} else if !strings.HasPrefix(argv[i], "-") {
			return i + 1
		}
	}
	return len(argv)
}

// optionValues returns the value at each use of an option on the agent's command line, under any of its names.
func (s *Start) optionValues(names ...string) (values []string) {
	args := s.Request.Command.Argv[1:]
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		for _, name := range names {
			switch rest, found := strings.CutPrefix(args[i], name); {
			case !found:
			case rest == "" && i+1 < len(args):
				values = append(values, args[i+1])
			case strings.HasPrefix(rest, "="), rest != "" && len(name) == len("-c"):
				values = append(values, strings.TrimPrefix(rest, "="))
			}
		}
	}
	return values
}

// cutFlag returns a command line without a flag that takes a value, and the last value that it had.
func cutFlag(argv []string, flag string) (rest []string, value string, found bool) {
	for ; len(argv) > 0 && argv[0] != "--"; argv = argv[1:] {
		if joined, is := strings.CutPrefix(argv[0], flag+"="); is {
			value, found = joined, true
		} else if argv[0] == flag && len(argv) > 1 {
			value, found, argv = argv[1], true, argv[1:]
		} else {
			rest = append(rest, argv[0])
		}
	}
	return append(rest, argv...), value, found
}
