package launch

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/format/json5"
	"clawrun/sandbox/command"
)

// openClawSettings are the user's settings of OpenClaw, as one command line and its variables select them.
type openClawSettings struct {
	*json5.Node // It is nil if there is no file yet.
	spec        *command.Spec
	// words are the arguments from the subcommand on.
	words                      []string
	home, profile, state, path string
	// included are the files that the settings take in with $include.
	included []string
}

const openClawReference = `\$\{([A-Z_][A-Z0-9_]*)(?::-([^}]*))?\}`

func readOpenClawSettings(spec *command.Spec) (c openClawSettings, err error) {
	c = openClawSettings{spec: spec, home: spec.Getenv("HOME"), profile: spec.Getenv("OPENCLAW_PROFILE")}
	c.home = cmp.Or(c.absolute(spec.Getenv("OPENCLAW_HOME")), c.home)
	c.readArguments()
	usual := ".openclaw-" + c.profile
	if c.profile == "" || strings.EqualFold(c.profile, "default") {
		c.profile, usual = "", ".openclaw"
	}
	c.state = cmp.Or(c.absolute(spec.Getenv("OPENCLAW_STATE_DIR")), filepath.Join(c.home, usual))
	c.path = cmp.Or(c.absolute(spec.Getenv("OPENCLAW_CONFIG_PATH")), c.state+"/openclaw.json")
	if _, err := os.Stat(c.path); errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if c.Node, err = c.readWithIncludes(c.path, 0); err != nil {
		err = fmt.Errorf("cannot read OpenClaw's settings (%w); correct that file, or run `openclaw doctor`", err)
	}
	return c, err
}

// readArguments finds the subcommand and the profile. A service names Node.js, its options and the script first.
func (c *openClawSettings) readArguments() {
	args := c.spec.Argv[1:]
	if program := filepath.Base(c.spec.Argv[0]); strings.HasPrefix(program, "node") || program == "bun" {
		args = args[slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })+1:]
	}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if args[0] == "--dev" {
			c.profile = "dev"
		} else if slices.Contains([]string{"--profile", "--log-level", "--container"}, args[0]) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	c.words, c.profile = args, cmp.Or(c.option("--profile"), c.profile)
}

// option returns the value of a command-line option, or "".
func (c *openClawSettings) option(name string) string {
	for i, arg := range c.spec.Argv {
		if value, found := strings.CutPrefix(arg, name+"="); found {
			return value
		} else if arg == name && i+1 < len(c.spec.Argv) {
			return c.spec.Argv[i+1]
		}
	}
	return ""
}

func (c *openClawSettings) absolute(path string) string {
	switch path = strings.TrimSpace(path); {
	case path == "":
		return ""
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(c.home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(c.spec.Dir, path)
}

// variable looks where OpenClaw does, except in a project's .env.
func (c *openClawSettings) variable(name string) string {
	dotenv, _ := os.ReadFile(c.state + "/.env")
	var saved string
	for _, match := range regexp.MustCompile(`(?m)^\x{feff}?[ \t]*(?:export +)?`+name+`[ \t]*=[ \t]*(?:"(.*?)"|'(.*?)'|([^#\n]*))`).FindAllSubmatch(dotenv, -1) {
		saved = strings.TrimSpace(string(slices.Concat(match[1:]...)))
	}
	return cmp.Or(c.spec.Getenv(name), saved, c.At("env", "vars", name).Text())
}

// expand returns a string with its variables filled in. One that is not set stays as it is written.
func (c *openClawSettings) expand(n *json5.Node) string {
	reference := regexp.MustCompile(openClawReference)
	return reference.ReplaceAllStringFunc(n.Text(), func(found string) string {
		match := reference.FindStringSubmatch(found)
		return cmp.Or(c.variable(match[1]), match[2], found)
	})
}

// variables lists those that the settings refer to, and those that the service's unit brings.
func (c *openClawSettings) variables() []string {
	names := strings.FieldsFunc(c.spec.Getenv("OPENCLAW_SERVICE_MANAGED_ENV_KEYS"), func(r rune) bool { return r == ',' })
	for _, match := range regexp.MustCompile(openClawReference+`|"id":"(\w+)",(?:"provider":"[^"]*",)?"source":"env"`).FindAllStringSubmatch(c.Canonical(), -1) {
		names = append(names, match[1]+match[3])
	}
	return names
}

// agents lists the configured agents. Older settings have a list, whose elements hold the IDs.
func (c *openClawSettings) agents() []json5.Item {
	agents := slices.Concat(itemsOf(c.At("agents", "entries")), itemsOf(c.At("agents", "list")))
	for i, agent := range agents {
		agents[i].Key = cmp.Or(agent.Key, agent.At("id").Text())
	}
	return agents
}

// directories lists where the agents work and keep their memory. The first is where the default agent, or the one named by --agent, works.
func (c *openClawSettings) directories() (dirs []string) {
	dir := func(n *json5.Node) string { return c.absolute(c.expand(n)) }
	shared, agents := dir(c.At("agents", "defaults", "workspace")), c.agents()
	if len(agents) == 0 {
		agents = []json5.Item{{Key: "main"}}
	}
	main := slices.IndexFunc(agents, func(agent json5.Item) bool { return agent.At("default").Canonical() == "true" })
	if main < 0 {
		main = max(0, slices.IndexFunc(agents, func(agent json5.Item) bool { return agent.Key == "main" }))
	}
	for i, agent := range agents {
		id := strings.ToLower(agent.Key)
		usual := c.state + "/workspace-" + id
		if i == main {
			usual = cmp.Or(shared, c.absolute(c.spec.Getenv("OPENCLAW_WORKSPACE_DIR")), c.state+"/workspace")
		} else if shared != "" {
			usual = filepath.Join(shared, id)
		}
		workspace := cmp.Or(dir(agent.At("workspace")), usual)
		own := []string{cmp.Or(dir(agent.At("cwd")), dir(c.At("agents", "defaults", "cwd")), workspace), workspace}
		if named := c.option("--agent"); strings.EqualFold(named, id) || named == "" && i == main {
			dirs = append(own, dirs...)
		} else {
			dirs = append(dirs, own...)
		}
	}
	return dirs
}

// gatewayPort is the port on loopback at which a client looks for the gateway.
func (c *openClawSettings) gatewayPort() int {
	for _, written := range []string{c.option("--port"), c.spec.Getenv("OPENCLAW_GATEWAY_PORT"), c.At("gateway", "port").Canonical()} {
		if port, _ := strconv.Atoi(written); port > 0 {
			return port
		}
	}
	switch hash := fnv.New32a(); {
	case c.profile == "":
		return 18789
	case c.profile == "dev" && slices.Contains(c.spec.Argv, "--dev"):
		return 19001
	default:
		_, _ = hash.Write([]byte(c.profile))
		return 20000 + int(hash.Sum32()%40000)
	}
}

func (c *openClawSettings) readWithIncludes(path string, depth int) (*json5.Node, error) {
	if depth > 10 {
		return nil, fmt.Errorf("%s: $include nests more than 10 deep", path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// An included file may hold any value, and Parse takes only an object.
	whole, err := json5.Parse("{value:" + cmp.Or(strings.TrimSpace(string(text)), "{}") + "\n}")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c.resolveIncludes(whole.At("value"), filepath.Dir(path), depth)
}

func (c *openClawSettings) resolveIncludes(n *json5.Node, dir string, depth int) (_ *json5.Node, err error) {
	include := n.At("$include")
	n.Items = slices.DeleteFunc(n.Items, func(item json5.Item) bool { return item.Key == "$include" })
	for i := range n.Items {
		if n.Items[i].Node, err = c.resolveIncludes(n.Items[i].Node, dir, depth); err != nil {
			return nil, err
		}
	}
	if include == nil {
		return n, nil
	}
	files := []json5.Item{{Node: include}}
	if include.IsArray() {
		files = include.Items
	}
	var included *json5.Node
	for _, file := range files {
		path := file.Text()
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		c.included = append(c.included, filepath.Clean(path))
		next, err := c.readWithIncludes(path, depth+1)
		if err != nil {
			return nil, err
		}
		included = mergeSettings(included, next)
	}
	if len(n.Items) == 0 && included != nil {
		return included, nil
	}
	return mergeSettings(included, n), nil
}

// mergeSettings lays one value over another as OpenClaw does: objects by key, and arrays end to end.
func mergeSettings(under, over *json5.Node) *json5.Node {
	if alike := under.IsArray() && over.IsArray() || under.IsObject() && over.IsObject(); !alike {
		return over
	}
	for _, item := range over.Items {
		if i := slices.IndexFunc(under.Items, func(own json5.Item) bool { return own.Key == item.Key }); i >= 0 && under.IsObject() {
			under.Items[i].Node = mergeSettings(under.Items[i].Node, item.Node)
		} else {
			under.Items = append(under.Items, item)
		}
	}
	return under
}
