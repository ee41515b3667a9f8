package intent

import (
	"path"
	"slices"
	"strings"

	"clawrun/internal/format/shellparse"
)

// A form is the words after a program's name, written as a pattern:
//
//	a|b    one of these operands, in which * stands for any text
//	...    any number of words
//	+a|b   one of these options, anywhere
//	!a|b   none of these options, and none of these as the first word
//
// Options may stand before each operand, and the word after one may be its value.
type form string

// farthest bounds how many of a command's words are searched for a program or a verb.
const farthest = 64

// ends returns the index after the form's last operand, for each way in which the arguments fit it.
func (f form) ends(c command) []int {
	ends := []int{0}
	for part := range strings.FieldsSeq(string(f)) {
		var next []int
		switch choices := strings.Split(strings.TrimLeft(part, "+!"), "|"); {
		case part[0] == '+' || part[0] == '!':
			if given := c.has(choices...) || len(c.args) > 0 && slices.Contains(choices, c.args[0]); given == (part[0] == '+') {
				next = ends
			}
		case part == "...":
			for at := ends[0]; at < min(len(c.args), farthest); at++ {
				next = append(next, at)
			}
		default:
			for _, at := range operandsAt(c.args, ends) {
				if slices.ContainsFunc(choices, func(choice string) bool {
					fits, _ := path.Match(choice, strings.ToLower(strings.TrimSuffix(c.args[at], ",")))
					return fits || choice == "*"
				}) {
					next = append(next, at+1)
				}
			}
		}
		if ends = next; len(ends) == 0 {
			return nil
		}
	}
	return ends
}

// operandsAt returns, in order, where the next operand may be from each of the starts. It need not know which options take a value.
func operandsAt(args []string, starts []int) (found []int) {
	isOption := func(word string) bool { return strings.HasPrefix(word, "-") }
	reached := false
	for at, word := range args[:min(len(args), farthest)] {
		if reached = reached || slices.Contains(starts, at); !reached || isOption(word) || strings.Contains(word, "=") && !strings.ContainsAny(word, ": ") {
			continue
		}
		found = append(found, at)
		reached = at > 0 && isOption(args[at-1]) && args[at-1] != "--" && !strings.Contains(args[at-1], "=")
	}
	return found
}

// launcher is a program that starts the one whose name follows one of its forms.
type launcher struct {
	programs string
	forms    []form
	// elsewhere means that the other program runs in a container or on a server, with other variables.
	elsewhere bool
}

var launchers = []launcher{
	{programs: "env cross-env dotenv env-cmd exec command nohup time nice setsid stdbuf xargs sudo doas npx bunx pnpx uvx node tsx ts-node php python ruby jruby spring symfony cargo dotnet", forms: []form{""}},
	{programs: "timeout", forms: []form{"*"}},
	{programs: "npm pnpm yarn bun", forms: []form{"", "exec|dlx|x|run", "workspace *", "workspace * exec|run"}},
	{programs: "uv poetry pipenv pdm hatch rye pipx conda pixi bundle composer rbenv asdf mise dotenv dotenvx doppler foreman railway dotnet", forms: []form{"run|exec", "tool run"}},
	{programs: "sail ddev lando", forms: []form{"", "exec"}, elsewhere: true},
	{programs: "heroku", forms: []form{"run"}, elsewhere: true},
	{programs: "docker podman nerdctl", forms: []form{"exec|run *", "compose|container exec|run *"}, elsewhere: true},
	{programs: "docker-compose podman-compose kubectl", forms: []form{"exec|run *"}, elsewhere: true},
}

// programOf returns a program's name without its directory, version and extension, as in prisma@5, python3.12 and cli.js.
func programOf(word string) string {
	if _, inPackage, found := strings.Cut(word, "node_modules/"); found && !strings.HasPrefix(inPackage, ".bin/") {
		word, _, _ = strings.Cut(inPackage, "/")
	}
	name, _, _ := strings.Cut(path.Base(word), "@")
	return strings.TrimRight(strings.TrimSuffix(name, ".js"), "0123456789.")
}

func isAmong(name, programs string) bool {
	for program := range strings.FieldsSeq(programs) {
		if program == name {
			return true
		}
	}
	return false
}

// launched is one of the programs that a command may start.
type launched struct {
	command
	// setting has its variables as NAME=VALUE, and then all the words of the command.
	setting []string
}

// launchedBy returns a command's own program, and those that it starts through launchers.
func launchedBy(words, env []string, depth int) (all []launched) {
	const deepest = 2
	starts := map[int]bool{0: true}
	for at := 0; at < min(len(words), farthest); at++ {
		if !starts[at] {
			continue
		}
		name := programOf(words[at])
		if isAmong(name, "sh bash ash dash zsh") && at > 0 && depth < deepest {
			for _, call := range shellparse.Read(append([]string{"sh"}, words[at+1:]...)).Calls {
				all = append(all, launchedBy(call.Words, slices.Concat(env, words[:at], call.Env), depth+1)...)
			}
			break
		}
		own := slices.DeleteFunc(slices.Clone(launchers), func(l launcher) bool { return !isAmong(name, l.programs) })
		if len(own) == 0 && !isAmong(name, resetPrograms()) {
			continue
		}
		c := parseAs(name, words[at+1:])
		all = append(all, launched{c, slices.Concat(env, words)})
		for _, l := range own {
			for _, f := range l.forms {
				for _, next := range operandsAt(c.args, f.ends(c)) {
					if starts[at+1+next] = true; l.elsewhere {
						env = nil
					}
				}
			}
		}
	}
	return all
}
