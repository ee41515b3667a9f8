package launch

import (
	"cmp"
	_ "embed"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/agent/hook"
	"clawrun/internal/agent/integration"
	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/json5"
)

var (
	//go:embed gemini/bash.sh
	geminiBash string
	//go:embed gemini/bwrap.sh
	geminiBwrap string
	//go:embed gemini/owners.cjs
	geminiOwners string
)

const (
	geminiFiles   = api.AgentDir + "/gemini"
	geminiManaged = "/etc/gemini-cli"
)

// geminiStart is a start of Gemini CLI. dir is the user's .gemini, and system and defaults are the administrator's settings files.
type geminiStart struct {
	*Start
	dir, system, defaults string
}

func adaptGemini(s *Start) error {
	spec := &s.Request.Command
	g := geminiStart{Start: s, dir: cmp.Or(spec.Getenv("GEMINI_CLI_HOME"), s.places.Home) + "/.gemini"}
	g.system = cmp.Or(spec.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), geminiManaged+"/settings.json")
	g.defaults = cmp.Or(spec.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Dir(g.system)+"/system-defaults.json")
	s.Request.Directories = hook.Event{Agent: hook.Gemini}.GivenDirectories(hook.Process{Argv: spec.Argv}, spec.Dir)
	s.Request.Agent.Files[geminiFiles+"/bin/bash"] = geminiBash
	g.reachModel()
	g.giveExtension()
	g.keepManagedSettings()
	return g.turnOffSandbox()
}

// reachModel opens the model's address by the user's own .env file. A project's opens none, since it comes with the repository.
func (g geminiStart) reachModel() {
	dotenv := cmp.Or(safefs.PeekText(g.dir+"/.env"), safefs.PeekText(filepath.Dir(g.dir)+"/.env"))
	saved := map[string]string{}
	for _, found := range regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*["']?([^\s"'#]*)`).FindAllStringSubmatch(dotenv, -1) {
		saved[found[1]] = found[2]
	}
	for _, name := range known()["gemini"].URLVariables {
		if g.places.Getenv(name) == "" {
			g.reach(saved[name])
		}
	}
	if location := cmp.Or(g.places.Getenv("GOOGLE_CLOUD_LOCATION"), saved["GOOGLE_CLOUD_LOCATION"]); location != "" {
		g.reach(vertexURL(location))
	}
}

// vertexURL is where Vertex AI serves models in a location.
func vertexURL(location string) string {
	switch location {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + location + ".rep.googleapis.com"
	default:
		return "https://" + location + "-aiplatform.googleapis.com"
	}
}

// giveExtension gives the hooks and rules as an extension, which also works in a folder that is not trusted. `clawrun setup` may have given them already.
func (g geminiStart) giveExtension() {
	dir, files := g.dir+"/extensions/clawrun", g.Request.Agent.Files
	if safefs.FileType(dir+"/gemini-extension.json") != 0 {
		return
	}
	var events []string
	for _, h := range integration.Hooks(hook.Gemini, api.AgentPrograms+"/clawrun") {
		if h.Event != "SessionEnd" { // Gemini CLI logs that one to the terminal, and the end of its task tells as much.
			events = append(events, json5.Quote(h.Event)+": ["+h.Group()+"]")
		}
	}
	files[dir+"/gemini-extension.json"] = `{"name": "clawrun", "version": "1.0.0"}`
	files[dir+"/hooks/hooks.json"] = `{"hooks": {` + strings.Join(events, ", ") + `}}`
	files[dir+"/GEMINI.md"] = g.rules()
}

// keepManagedSettings lets Gemini CLI see that root owns the administrator's files, where it does.
func (g geminiStart) keepManagedSettings() {
	var owned []string
	for _, name := range []string{g.system, g.defaults, geminiManaged + "/policies"} {
		target, err := filepath.EvalSymlinks(name)
		if err != nil || os.Geteuid() == 0 {
			continue
		}
		for _, path := range []string{name, target} {
			for last := ""; path != last; last, path = path, filepath.Dir(path) {
				var link, file unix.Stat_t
				if unix.Lstat(path, &link) == nil && unix.Stat(path, &file) == nil && link.Uid == 0 && file.Uid == 0 {
					owned = append(owned, json5.Quote(path))
				}
			}
		}
	}
	if agent := g.Request.Agent; len(owned) > 0 {
		agent.Files[geminiFiles+"/owners.cjs"] = strings.Replace(geminiOwners, "ROOTS_OWN", "["+strings.Join(owned, ", ")+"]", 1)
		agent.Environment["NODE_OPTIONS"] = g.places.Getenv("NODE_OPTIONS") + " --require " + geminiFiles + "/owners.cjs"
	}
}

// turnOffSandbox deals with Gemini CLI's two sandboxes: a container for itself, which the table turns off, and bwrap for each tool.
func (g geminiStart) turnOffSandbox() error {
	spec := &g.Request.Command
	isOn := func(value string) bool { return !slices.Contains([]string{"", "0", "false", "null", `""`}, value) }
	forTools := func(settings ...*json5.Node) bool {
		return isOn(firstSetting(settings, "security", "toolSandboxing").Canonical())
	}
	forItself := func(settings ...*json5.Node) bool {
		value := firstSetting(settings, "tools", "sandbox")
		if value.IsObject() {
			value = value.At("enabled")
		}
		return isOn(value.Canonical())
	}
	system := jsonSettings(g.system)
	if forTools(system) || forItself(system) {
		return api.Fail(api.Denied, "the administrator's settings in %s turn on Gemini CLI's own sandbox, which cannot work inside `clawrun agent`; "+
			"ask them to turn it off, or run `clawrun setup gemini` and start it as usual", g.system)
	}
	project, others := jsonSettings(spec.Dir+"/.gemini/settings.json"), []*json5.Node{jsonSettings(g.dir + "/settings.json"), jsonSettings(g.defaults)}
	// A project's settings count only if the user trusts the folder, so they cannot be taken to turn a sandbox off.
	tools := forTools(project) || forTools(others...)
	if tools {
		g.Request.Agent.Files[geminiFiles+"/bin/bwrap"] = geminiBwrap
	}
	var asked bool
	if spec.Argv, asked = withoutSandboxFlag(spec.Argv); tools || forItself(project) || forItself(others...) || isOn(spec.Getenv("GEMINI_SANDBOX")) || asked {
		g.Notes = append(g.Notes, "Gemini CLI's own sandbox is off for this start, since clawrun's takes its place")
	}
	return nil
}

// withoutSandboxFlag takes --sandbox out of a command line, in any spelling, since it overrules the variable. It reports whether the flag was on.
func withoutSandboxFlag(argv []string) (rest []string, asked bool) {
	if slices.ContainsFunc([]string{"mcp", "extensions", "skills", "hooks"}, func(verb string) bool { return slices.Index(argv, verb) == 1 }) {
		return argv, false // There, -s is a scope.
	}
	cluster := regexp.MustCompile(`^-[a-z]*s[a-z]*$`)
	for ; len(argv) > 0 && argv[0] != "--"; argv = argv[1:] {
		switch name, value, joined := strings.Cut(argv[0], "="); {
		case name == "-s" || name == "--sandbox":
			if !joined && len(argv) > 1 && (argv[1] == "true" || argv[1] == "false") {
				value, argv = argv[1], argv[1:]
			}
			asked = value != "false"
		case cluster.MatchString(argv[0]):
			rest, asked = append(rest, strings.ReplaceAll(argv[0], "s", "")), true
		default:
			rest = append(rest, argv[0])
		}
	}
	return append(rest, argv...), asked
}
