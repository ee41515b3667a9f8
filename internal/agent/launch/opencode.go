package launch

import (
	"cmp"
	"fmt"
	"os"
	"regexp"

	"clawrun/internal/agent/hook"
	"clawrun/internal/agent/integration"
	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/json5"
)

const (
	// openCodeManaged is the last settings file that opencode reads, so no other can name another shell.
	openCodeManaged = "/etc/opencode/opencode.jsonc"
	openCodePlugin  = api.AgentDir + "/opencode/clawrun.js"
	openCodeRules   = api.AgentDir + "/opencode/rules.md"
)

// openCodeSettings leaves out a project's settings, which come with a clone and so must open no address and release no secret.
var openCodeSettings = []string{
	"~/.config/opencode/config.json", "~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc", "~/.opencode/opencode.json", "~/.opencode/opencode.jsonc",
	"$OPENCODE_CONFIG", "$OPENCODE_CONFIG_DIR/opencode.json", "$OPENCODE_CONFIG_DIR/opencode.jsonc", "/etc/opencode/opencode.json", openCodeManaged,
}

func adaptOpenCode(s *Start) error {
	texts := []string{s.places.Getenv("OPENCODE_CONFIG_CONTENT")}
	for _, path := range s.places.Expand(openCodeSettings) {
		texts = append(texts, safefs.PeekText(path)) // opencode reports a file that it cannot read or parse.
	}
	for _, text := range texts {
		settings, _ := json5.Parse(text)
		s.serveOpenCodeProviders(settings)
	}
	if err := s.manageOpenCode(); err != nil {
		return fmt.Errorf("cannot add clawrun's shell to opencode's %s (%w); have that file corrected", openCodeManaged, err)
	}
	return nil
}

// serveOpenCodeProviders gives opencode the addresses and the variables that one of the user's settings files names.
func (s *Start) serveOpenCodeProviders(settings *json5.Node) {
	agent, reference := s.Request.Agent, regexp.MustCompile(`\{env:(\w+)\}`)
	for _, match := range reference.FindAllStringSubmatch(settings.Canonical(), -1) {
		agent.Secrets = append(agent.Secrets, match[1])
	}
	for _, provider := range itemsOf(settings.At("provider")) {
		for _, variable := range itemsOf(provider.At("env")) {
			agent.Secrets = append(agent.Secrets, variable.Text())
		}
		for _, address := range []*json5.Node{provider.At("options", "baseURL"), provider.At("api")} {
			s.reach(reference.ReplaceAllStringFunc(address.Text(), func(found string) string { return s.places.Getenv(reference.FindStringSubmatch(found)[1]) }))
		}
	}
}

// manageOpenCode shows opencode managed settings, which keep what an administrator has put there.
func (s *Start) manageOpenCode() error {
	text, _ := os.ReadFile(openCodeManaged)
	managed, err := json5.Open(string(text))
	if err != nil {
		return err
	}
	files := s.Request.Agent.Files
	edits := settingsEdits{Document: managed}
	// Without $schema, opencode tries to add it to the file.
	edits.set(`"https://opencode.ai/config.json"`, "$schema")
	edits.set(json5.Quote(api.AgentShell), "shell")
	// After `clawrun setup`, opencode has the plugin and the rules already.
	if safefs.FileType(cmp.Or(s.places.Getenv("XDG_CONFIG_HOME"), s.places.Home+"/.config")+"/opencode/plugins/clawrun.js") == 0 {
		files[openCodePlugin], files[openCodeRules] = integration.Plugin(hook.OpenCode, api.AgentPrograms+"/clawrun", api.AgentShell), s.rules()
		edits.add(json5.Quote("file://"+openCodePlugin), "plugin")
		edits.add(json5.Quote(openCodeRules), "instructions")
	}
	files[openCodeManaged] = managed.Text
	return edits.err
}
