package launch

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/agent/integration"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/json5"
)

const claudeSettings = api.AgentDir + "/claude/settings.json"

func adaptClaude(s *Start) error { return claudeStart{s, "/etc/claude-code"}.adapt() }

// claudeStart is a start of Claude Code. managed is the administrator's directory.
type claudeStart struct {
	*Start
	managed string
}

func (c claudeStart) adapt() error {
	spec := &c.Request.Command
	dir := cmp.Or(spec.Getenv("CLAUDE_CONFIG_DIR"), c.places.Home+"/.claude")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(spec.Dir, dir)
	}
	c.Request.Agent.StartupDir = filepath.Join(dir, "shell-snapshots")
	c.Request.Directories = hook.Event{Agent: hook.Claude}.GivenDirectories(hook.Process{Argv: spec.Argv}, spec.Dir)

	given, trusted, err := c.takeGivenSettings()
	if err != nil {
		return err
	}
	managed, user := c.managedSettings(), jsonSettings(dir+"/settings.json")
	if firstSetting(managed, "sandbox", "enabled").Canonical() == "true" {
		return api.Fail(api.Denied, "the administrator's settings in %s turn on Claude Code's own sandbox, which cannot work inside `clawrun agent`; "+
			"ask them to turn it off, or run `clawrun setup claude` and start it as usual", c.managed)
	}
	project := []*json5.Node{jsonSettings(spec.Dir + "/.claude/settings.local.json"), jsonSettings(spec.Dir + "/.claude/settings.json")}
	if firstSetting(slices.Concat(managed, []*json5.Node{given.Node}, project, []*json5.Node{user}), "sandbox", "enabled").Canonical() == "true" {
		c.Notes = append(c.Notes, "Claude Code's own sandbox is off for this start, since clawrun's takes its place")
	}
	// A project's settings open no address, since they come with the repository.
	c.reachModel(append(managed, trusted, user))

	if _, sources, chosen := cutFlag(spec.Argv, "--setting-sources"); chosen && !strings.Contains(sources, "user") {
		user = nil
	}
	if user == nil || !strings.Contains(safefs.PeekText(dir+"/CLAUDE.md"), integration.RulesBegin) {
		c.Request.Agent.Files[c.managed+"/.claude/rules/clawrun.md"] = c.rules()
	}
	return c.giveSettings(given, user)
}

// giveSettings adds clawrun's settings to those of --settings. They rank above the user's and the project's, and below the administrator's.
func (c claudeStart) giveSettings(settings *json5.Document, user *json5.Node) error {
	err := errors.Join(settings.Set([]string{"sandbox", "enabled"}, "false"), settings.Set([]string{"env", "CLAUDE_CODE_SHELL"}, json5.Quote(api.AgentShell)))
	for _, h := range integration.Hooks(hook.Claude, api.AgentPrograms+"/clawrun") {
		if !hasOwnHook(user, hook.Claude, h.Event) {
			err = errors.Join(err, settings.Append([]string{"hooks", h.Event}, h.Group()))
		}
	}
	if err != nil {
		return api.Fail(api.Misused, "in the value of --settings, %v; correct it", err)
	}
	c.Request.Agent.Files[claudeSettings] = settings.Text
	argv := c.Request.Command.Argv
	c.Request.Command.Argv = slices.Insert(argv, ownArguments(argv), "--settings", claudeSettings)
	return nil
}

// takeGivenSettings removes --settings from the command line, where only one counts, and returns what it gave.
// trusted is the same, unless a command could have written it.
func (c claudeStart) takeGivenSettings() (given *json5.Document, trusted *json5.Node, err error) {
	spec := &c.Request.Command
	rest, value, found := cutFlag(spec.Argv, "--settings")
	// The line that Claude Code prints for resuming a session names clawrun's own file.
	if spec.Argv = rest; !found || value == claudeSettings {
		value = "{}"
	}
	text, writable := value, false
	if !strings.HasPrefix(strings.TrimSpace(value), "{") {
		if !filepath.IsAbs(value) {
			value = filepath.Join(spec.Dir, value)
		}
		roots := append([]string{c.Request.Workspace}, c.Request.Directories...)
		way := safefs.Resolve(value, safefs.FileType)
		if way.Through(roots) {
			return nil, nil, api.Fail(api.Denied, "--settings names %s through a symlink that a command could have made; name the file itself", display.Word(value))
		}
		if text, writable = safefs.PeekText(value), safefs.WithinAny(way.Path, roots); text == "" {
			return nil, nil, api.Fail(api.Misused, "--settings names %s, which is empty or cannot be read; name a file of JSON settings", display.Word(value))
		}
	}
	if given, err = json5.Open(text); err != nil || !given.IsObject() {
		return nil, nil, api.Fail(api.Misused, "the value of --settings is not a JSON object; correct it")
	}
	if !writable {
		trusted = given.Node
	}
	return given, trusted, nil
}

// managedSettings returns the administrator's settings, with those that rank highest first.
func (c claudeStart) managedSettings() (settings []*json5.Node) {
	dropIns, _ := filepath.Glob(c.managed + "/managed-settings.d/*.json") // The pattern is valid.
	for _, name := range slices.Backward(append([]string{c.managed + "/managed-settings.json"}, dropIns...)) {
		settings = append(settings, jsonSettings(name))
	}
	return settings
}

// reachModel opens the model's address by the variables in the settings, which replace the user's own.
func (c claudeStart) reachModel(settings []*json5.Node) {
	getenv := func(name string) string {
		value := firstSetting(settings, "env", name)
		return cmp.Or(value.Text(), value.Canonical(), c.places.Getenv(name))
	}
	uses := func(provider string) bool {
		return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(getenv("CLAUDE_CODE_USE_"+provider)))
	}
	for _, name := range known()["claude"].URLVariables {
		c.reach(firstSetting(settings, "env", name).Text())
	}
	agent := c.Request.Agent
	switch {
	case uses("BEDROCK"):
		agent.Secrets = slices.Concat(agent.Secrets, []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"})
		for _, service := range []string{"bedrock", "bedrock-runtime"} {
			c.reach(fmt.Sprintf("https://%s.%s.amazonaws.com", service, cmp.Or(getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION"), "us-east-1")))
		}
	case uses("VERTEX"):
		c.reach("https://oauth2.googleapis.com")
		c.reach(vertexURL(cmp.Or(getenv("CLOUD_ML_REGION"), "us-east5")))
	case uses("FOUNDRY") && getenv("ANTHROPIC_FOUNDRY_RESOURCE") != "":
		c.reach("https://" + getenv("ANTHROPIC_FOUNDRY_RESOURCE") + ".services.ai.azure.com")
	}
}
