package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/agent/integration"
	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
	"clawrun/internal/format/json5"
	"clawrun/sandbox/command"
)

// openClawConfig includes the user's settings, and adds clawrun's for one start.
const openClawConfig = api.AgentDir + "/openclaw/openclaw.json"

// Locate returns the workspace that an agent's own settings name, or "". It must run before Prepare, since it
// also names the agent's state directory in a variable, by which the table shows it and the profile hides it.
func Locate(name string, spec *command.Spec) (workspace string, err error) {
	if hook.Agent(name) != hook.OpenClaw {
		return "", nil
	}
	c, err := readOpenClawSettings(spec)
	if err != nil {
		return "", err
	}
	spec.Setenv("OPENCLAW_STATE_DIR", c.state)
	if spec.Getenv("OPENCLAW_CONFIG_PATH") != "" {
		spec.Setenv("OPENCLAW_CONFIG_PATH", c.path)
	}
	dirs := c.directories()
	for _, dir := range dirs {
		if strings.Contains(dir, "${") {
			return "", fmt.Errorf("OpenClaw's workspace %s names a variable that is not set; set it, or correct %s", dir, c.path)
		}
		// OpenClaw makes its workspaces at first use, which it could not do from inside.
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", fmt.Errorf("cannot make OpenClaw's workspace (%w); correct it in %s", err, c.path)
		}
	}
	return dirs[0], nil
}

func adaptOpenClaw(s *Start) error {
	c, err := readOpenClawSettings(&s.Request.Command)
	if err != nil {
		return err
	}
	agent := s.Request.Agent
	agent.Secrets = append(agent.Secrets, c.variables()...)
	// The next start takes its workspaces and addresses from these files too.
	for _, path := range c.included {
		if safefs.WithinAny(path, agent.State.Paths) {
			agent.State.Guarded = append(agent.State.Guarded, path)
		}
	}
	for _, provider := range itemsOf(c.At("models", "providers")) {
		s.reach(c.expand(provider.At("baseUrl")))
	}
	for _, dir := range c.directories() {
		if !safefs.Within(safefs.Resolve(dir, safefs.FileType).Path, s.Request.Workspace) && !slices.Contains(s.Request.Directories, dir) {
			s.Request.Directories = append(s.Request.Directories, dir)
		}
	}
	if !c.runsTurns() {
		return s.reachOpenClawGateway(c)
	}
	if err := s.configureOpenClaw(c); err != nil {
		return fmt.Errorf("cannot add clawrun to OpenClaw's settings in %s: %w", c.path, err)
	}
	return nil
}

// subcommand returns the first two words after the options, or "" for each that is missing.
func (c *openClawSettings) subcommand() (first, second string) {
	words := append(slices.Clone(c.words), "", "")
	if strings.HasPrefix(words[1], "-") {
		return words[0], ""
	}
	return words[0], words[1]
}

// runsTurns reports whether the model's tools run in this process. Any other start is a client of the gateway, or edits the settings.
func (c *openClawSettings) runsTurns() bool {
	switch first, second := c.subcommand(); first {
	case "gateway":
		return second == "" || second == "run"
	case "agent", "tui":
		return second == "exec" || slices.Contains(c.words, "--local")
	default:
		return first == "chat" || first == "terminal"
	}
}

// configureOpenClaw gives OpenClaw settings that include the user's, so that it still follows their edits.
func (s *Start) configureOpenClaw(c openClawSettings) error {
	agent := s.Request.Agent
	config, _ := json5.Open("")
	edits := &settingsEdits{Document: config}
	if c.Node != nil {
		edits.set(json5.Quote(c.path), "$include")
		roots := append(filepath.SplitList(s.places.Getenv("OPENCLAW_INCLUDE_ROOTS")), filepath.Dir(c.path), filepath.Dir(safefs.Resolve(c.path, safefs.FileType).Path))
		agent.Environment["OPENCLAW_INCLUDE_ROOTS"] = strings.Join(slices.Compact(roots), ":")
	}
	agent.Environment["OPENCLAW_CONFIG_PATH"], agent.Environment["OPENCLAW_CONFIG_READONLY"] = openClawConfig, "1"
	if safefs.Resolve(c.directories()[0], safefs.FileType).Path != s.Request.Workspace && s.Request.Workspace != "" {
		// The user has named another workspace. OpenClaw works there, and keeps its memory in its own.
		edits.set(json5.Quote(s.Request.Workspace), "agents", "defaults", "cwd")
	}
	s.addOpenClawPlugin(c, edits)
	err := s.turnOffOpenClawSandbox(c, edits)
	agent.Files[openClawConfig] = config.Text
	return cmp.Or(err, edits.err)
}

func (s *Start) addOpenClawPlugin(c openClawSettings, edits *settingsEdits) {
	state, _ := statedir.Find() // The client has found it already.
	dir := api.AgentDir + "/openclaw/plugin"
	// After `clawrun setup` the settings name a plugin already, so this start's takes its place.
	paths := itemsOf(c.At("plugins", "load", "paths"))
	if i := slices.IndexFunc(paths, func(path json5.Item) bool {
		return strings.HasSuffix(path.Text(), "/"+statedir.AgentsDir+"/openclaw/plugin")
	}); i >= 0 {
		dir = paths[i].Text()
	} else {
		edits.add(json5.Quote(dir), "plugins", "load", "paths")
	}
	var rules string
	if own, _ := os.ReadFile(c.directories()[1] + "/AGENTS.md"); !strings.Contains(string(own), integration.RulesBegin) {
		rules = s.rules()
	}
	for name, text := range integration.OpenClawPlugin(api.AgentPrograms+"/clawrun", api.AgentShell, rules, integration.Supervises(state, s.Request.Profile)) {
		s.Request.Agent.Files[dir+"/"+name] = text
	}
	if allowed := c.At("plugins", "allow"); len(itemsOf(allowed)) > 0 && !strings.Contains(allowed.Canonical(), `"clawrun"`) {
		edits.add(`"clawrun"`, "plugins", "allow")
	}
	edits.set(integration.OpenClawEntry, "plugins", "entries", "clawrun")
	edits.set(integration.OpenClawBrowser(state, s.Request.Profile), "browser", "profiles", "clawrun")
	edits.set(`"clawrun"`, "browser", "defaultProfile")
	if c.At("mcp", "servers", "clawrun") != nil { // It names a workspace, which nothing inside may do.
		edits.set("false", "mcp", "servers", "clawrun", "enabled")
	}
}

// turnOffOpenClawSandbox leads commands to clawrun's shell, since Docker is out of the agent's reach.
func (s *Start) turnOffOpenClawSandbox(c openClawSettings, edits *settingsEdits) error {
	var wasOn bool
	turnOff := func(sandbox, tools []string) {
		if mode := c.At(sandbox...).At("sandbox", "mode").Text(); mode != "" && mode != "off" {
			wasOn = true
			edits.set(`"off"`, append(sandbox, "sandbox", "mode")...)
		}
		if c.At(tools...).At("tools", "exec", "host").Text() == "sandbox" {
			edits.set(`"gateway"`, append(tools, "tools", "exec", "host")...)
		}
	}
	turnOff([]string{"agents", "defaults"}, nil)
	for _, agent := range itemsOf(c.At("agents", "entries")) {
		path := []string{"agents", "entries", agent.Key}
		turnOff(path, path)
	}
	for _, agent := range itemsOf(c.At("agents", "list")) {
		if mode := agent.At("sandbox", "mode").Text(); mode != "" && mode != "off" {
			return errors.New("an agent in agents.list has its own sandbox, which cannot run inside; run `openclaw doctor --fix`, which moves it to agents.entries")
		}
	}
	if wasOn {
		s.Notes = append(s.Notes, "OpenClaw's own sandbox is off for this start, with its limits on tools; every session's commands run in clawrun's, on the workspace itself")
	}
	return nil
}
