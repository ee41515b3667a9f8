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

// Tildes writes ~ for home in the paths that a sentence names.
func Tildes(sentence, home string) string {
	if home == "" {
		return sentence
	}
	return strings.ReplaceAll(" "+sentence, " "+home+"/", " ~/")[1:]
}
