package display

import "strings"

// InHome is Word for a path, with ~ for home as a shell would read it.
func InHome(name, home string) string {
	switch rest, inside := strings.CutPrefix(name, home+"/"); {
	case home == "" || home == "/":
	case name == home:
		return "~"
	case inside && rest == "":
		return "~/"
	case inside:
		return "~/" + Word(rest)
	}
	return Word(name)
}
