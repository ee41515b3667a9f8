package launch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"clawrun/internal/agent/hook"
	"clawrun/internal/agent/integration"
	"clawrun/internal/api"
	"clawrun/internal/format/json5"
)

const (
	// codexManaged has the settings that win over the user's, and codexHooks the hooks that Codex trusts without asking.
	codexManaged = "/etc/codex/managed_config.toml"
	codexHooks   = "/etc/codex/hooks.json"
	codexRules   = api.AgentDir + "/codex/rules.md"
)

func adaptCodex(s *Start) error {
	if slices.Contains(s.Request.Command.Argv, "--worktree") {
		return api.Fail(api.Misused, "Codex's --worktree works among its own files, where nothing is recorded; run `git worktree add ../worktree`, and start the agent there")
	}
	home := cmp.Or(s.places.Getenv("CODEX_HOME"), filepath.Join(s.places.Home, ".codex"))
	settings := s.readCodexSettings(home)
	s.serveCodex(settings)
	s.addCodexDirectories()
	s.leadCodexToStandIns()
	if argv := s.Request.Command.Argv; len(argv) == 1 || !slices.Contains([]string{"login", "logout", "mcp", "--version", "--help"}, argv[1]) {
		s.Notes = append(s.Notes, "Codex's own sandbox is replaced by clawrun's for this start: its approval prompts and read-only mode still apply, but not its rules for the network and for single paths")
	}

	err := s.extendForCodex(codexManaged, func(text []byte) (string, error) { return manageCodex(text, settings) })
	if err != nil || settings.noHooks { // Codex would run managed hooks even though the user has turned hooks off.
		return err
	}
	return s.extendForCodex(codexHooks, func(text []byte) (string, error) { return s.hookCodex(text, home) })
}

// addCodexDirectories makes writable what the user gave Codex, with the directory that it is told to work in.
func (s *Start) addCodexDirectories() {
	request := s.Request
	start := request.Command.Dir
	for _, dir := range s.optionValues("-C", "--cd") {
		if start = dir; !filepath.IsAbs(dir) {
			start = filepath.Join(request.Command.Dir, dir)
		}
		request.Directories = append(request.Directories, start)
	}
	request.Directories = append(request.Directories, hook.Event{Agent: hook.Codex}.GivenDirectories(hook.Process{Argv: request.Command.Argv}, start)...)
}

// extendForCodex shows Codex an administrator's file, which need not exist, with clawrun's additions.
func (s *Start) extendForCodex(path string, extend func([]byte) (string, error)) error {
	text, err := os.ReadFile(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		s.Request.Agent.Files[path], err = extend(bytes.TrimPrefix(text, []byte("\uFEFF")))
	}
	if err != nil {
		return fmt.Errorf("cannot add clawrun's settings to Codex's %s (%w); have that file corrected", path, err)
	}
	return nil
}

// leadCodexToStandIns covers each way in which Codex finds a shell: in the user's account, on PATH, and last at /bin/sh.
// A model that names a shell chooses only its kind. Codex also looks on PATH for the program that makes its sandbox.
func (s *Start) leadCodexToStandIns() {
	for _, name := range []string{"bash", "sh", "zsh", "pwsh", "cmd", "bwrap"} {
		s.standIn(filepath.Join(api.StandInDir, name), name)
	}
	s.standIn("/bin/sh", "sh")
	agent := s.Request.Agent
	agent.Environment["PATH"] = api.StandInDir + ":" + cmp.Or(agent.Environment["PATH"], s.places.Getenv("PATH"), "/usr/bin:/bin")
	accounts, _ := os.ReadFile("/etc/passwd") // Without it, the user's account is the only one.
	agent.Files["/etc/passwd"] = withShell(string(accounts), os.Getuid(), cmp.Or(s.places.Getenv("USER"), "user"), s.places.Home)
}

// withShell returns a passwd file in which an account has the stand-in for its shell. It adds the account if need be.
func withShell(accounts string, uid int, name, home string) string {
	const fieldCount, uidField, shell = 7, 2, api.StandInDir + "/bash"
	lines := strings.Split(accounts, "\n")
	for i, line := range lines {
		if fields := strings.Split(line, ":"); len(fields) == fieldCount && fields[uidField] == strconv.Itoa(uid) {
			lines[i] = strings.Join(append(fields[:fieldCount-1], shell), ":")
			return strings.Join(lines, "\n")
		}
	}
	return fmt.Sprintf("%s:x:%d:%d::%s:%s\n%s", name, uid, os.Getgid(), home, shell, accounts)
}

// tomlTable holds settings of which clawrun must keep even those that it does not know.
type tomlTable = map[string]any

func subtable(table tomlTable, name string) tomlTable {
	inner, found := table[name].(tomlTable)
	if !found {
		inner = tomlTable{}
		table[name] = inner
	}
	return inner
}

// manageCodex adds to an administrator's settings.
func manageCodex(text []byte, own codexSettings) (string, error) {
	settings := tomlTable{}
	if err := toml.Unmarshal(text, &settings); err != nil {
		return "", err
	}
	settings["check_for_update_on_startup"] = false
	// Its daemon would listen in /tmp, where commands could reach it.
	features := subtable(settings, "features")
	features["daemon_auto_start"] = false
	if own.landlock { // That sandbox would cut commands off from clawrun's daemon. Codex warns of the key whatever its value.
		features["use_legacy_landlock"] = false
	}
	if own.path != "" { // Codex looks for its sandbox on the command's PATH.
		subtable(subtable(settings, "shell_environment_policy"), "set")["PATH"] = api.StandInDir + ":" + own.path
	}
	text, err := toml.Marshal(settings)
	return string(text), err
}

// hookCodex adds clawrun's hooks to an administrator's, with one that prints the rules unless the user's instructions have them.
func (s *Start) hookCodex(text []byte, home string) (string, error) {
	document, err := json5.Open(string(text))
	if err != nil {
		return "", err
	}
	hooks := integration.Hooks(hook.Codex, api.AgentPrograms+"/clawrun")
	instructions, _ := os.ReadFile(filepath.Join(home, "AGENTS.override.md"))
	if len(bytes.TrimSpace(instructions)) == 0 {
		instructions, _ = os.ReadFile(filepath.Join(home, "AGENTS.md"))
	}
	if !bytes.Contains(instructions, []byte(integration.RulesBegin)) {
		s.Request.Agent.Files[codexRules] = s.rules()
		hooks = append(hooks, integration.Hook{Event: "SessionStart", Command: "/bin/cat " + codexRules})
	}
	edits := settingsEdits{Document: document}
	for _, h := range hooks {
		edits.add(h.Group(), "hooks", h.Event)
	}
	return document.Text, edits.err
}
