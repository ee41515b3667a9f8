package scripts

import (
	"encoding/json"
	"slices"
	"strings"
)

// packageScript returns the name of the script in package.json that a command may run, or "".
// certain is false for a short form such as `yarn reset`, which may as well be one of the program's own verbs.
func packageScript(argv []string) (name string, certain bool) {
	if !slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, argv[0]) {
		return "", false
	}
	operands := slices.DeleteFunc(slices.Clone(argv[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
	switch {
	case len(operands) > 1 && (operands[0] == "run" || operands[0] == "run-script"):
		return operands[1], true
	case len(operands) > 0 && argv[0] != "npm" && !slices.Contains([]string{"install", "add", "remove", "publish", "test"}, operands[0]):
		return operands[0], false
	}
	return "", false
}

// packageLine returns the text of a script in the package.json of the reader's directory.
func (r Reader) packageLine(into *following, name string) string {
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(r.whole(into, r.absolute("package.json"))), &manifest) // If the file is broken, npm runs nothing.
	return manifest.Scripts[name]
}
