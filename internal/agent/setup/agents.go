package setup

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/agent/integration"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
	"clawrun/internal/format/json5"
	"clawrun/profiles"
)

// Agents lists the agents that can be set up. Each name is also the name of the agent's program.
var Agents = []string{"openclaw", "claude", "codex", "gemini", "opencode", "aider"}

// recipe is everything that setting up one agent changes.
type recipe struct {
	title string
	files []file
	// workspaces are the agent's own working directories, which are always recorded as roots.
	workspaces []string
	// caveats tells the user what to know before they agree, and afterwards tells them what to do next.
	caveats, afterwards string
}

// file is the changes to one path. If link is set, the path becomes a symlink instead.
type file struct {
	path    string
	changes []change
	link    string
}

func edit(path string, changes ...change) file { return file{path: path, changes: changes} }

// place holds the paths on the user's machine that one agent's set-up needs.
type place struct {
	agent   string
	state   statedir.Dir
	home    string
	program string // program is the path of clawrun.
	// service selects OpenClaw's gateway service, which is set up apart from OpenClaw's settings.
	service bool
}

func (p place) own(name string) string { return filepath.Join(p.state.Agents(), p.agent, name) }

// shell returns the path of a link to clawrun. It is named bash, since agents ignore a shell of another name.
func (p place) shell() string { return p.own("bash") }

func (p place) shellLink() file { return file{path: p.shell(), link: p.program} }

func (p place) dir(variable, usual string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(p.home, usual))
}

func (p place) recipe() recipe {
	if p.service {
		return p.gatewayService()
	}
	return map[string]func() recipe{"openclaw": p.openClaw, "claude": p.claude, "codex": p.codex, "gemini": p.gemini, "opencode": p.openCode, "aider": p.aider}[p.agent]()
}

func usualProfile() string { return cmp.Or(os.Getenv("CLAWRUN_PROFILE"), profiles.Default) }

func (p place) rules() change {
	return block{integration.RulesBegin, integration.Rules(p.state, usualProfile()), integration.RulesEnd}
}

func quoteAll(words ...string) string {
	for i, word := range words {
		words[i] = json5.Quote(word)
	}
	return "[" + strings.Join(words, ", ") + "]"
}

// serverEnv passes the state directory on, since agents start their servers with few variables.
func (p place) serverEnv(format string) string {
	if os.Getenv("CLAWRUN_HOME") == "" {
		return ""
	}
	return fmt.Sprintf(format, json5.Quote(string(p.state)))
}

func (p place) server(args ...string) string {
	return fmt.Sprintf(`{"command": %s, "args": %s%s}`, json5.Quote(p.program), quoteAll(append([]string{"mcp"}, args...)...), p.serverEnv(`, "env": {"CLAWRUN_HOME": %s}`))
}

func (p place) hooks() (changes []change) {
	for _, h := range integration.Hooks(hook.Agent(p.agent), p.program) {
		changes = append(changes, jsonItem{key("hooks."+h.Event, h.Group()), " hook " + p.agent})
	}
	return changes
}

func (p place) plugin() change {
	return whole(integration.Plugin(hook.Agent(p.agent), p.program, p.shell()))
}

func (p place) claude() recipe {
	dir := p.dir("CLAUDE_CONFIG_DIR", ".claude")
	settings := append([]change{key("env.CLAUDE_CODE_SHELL", json5.Quote(p.shell())), noClaudeSandbox(hook.ClaudeSandboxIsOn(dir + "/settings.json"))},
		p.hooks()...)
	return recipe{title: "Claude Code", files: []file{
		p.shellLink(), edit(dir+"/settings.json", settings...), edit(dir+"/CLAUDE.md", p.rules()),
		edit(p.dir("CLAUDE_CONFIG_DIR", "")+"/.claude.json", key("mcpServers.clawrun", p.server())),
	}, caveats: "Commands will run in clawrun's sandbox. Where Claude Code's own is on, this turns it off, and its settings then do not apply."}
}

func (p place) codex() recipe {
	dir := p.dir("CODEX_HOME", ".codex")
	server := fmt.Sprintf("command = %s\nargs = [\"mcp\"]\n%s", json5.Quote(p.program), p.serverEnv("env = { CLAWRUN_HOME = %s }\n"))
	rule := "# Written by `clawrun setup`. Codex's sandbox cannot hold clawrun's, so this one form runs outside it.\n" +
		fmt.Sprintf("prefix_rule(pattern = %s, decision = \"allow\")\n", quoteAll(p.program, "as"))
	return recipe{
		title: "Codex",
		files: []file{
			edit(dir+"/hooks.json", p.hooks()...),
			edit(dir+"/rules/clawrun.rules", whole(rule)), edit(dir+"/config.toml", tomlTable{"[mcp_servers.clawrun]", server}),
			edit(dir+"/AGENTS.md", p.rules()), edit(dir+"/AGENTS.override.md", onlyIf(read(dir+"/AGENTS.override.md") != "", p.rules())),
		},
		caveats:    "Commands will run in clawrun's sandbox instead of Codex's, whose read-only mode, network switch and rules then do not apply to them.",
		afterwards: "Codex skips hooks that you have not trusted: start `codex`, trust clawrun's under /hooks",
	}
}

func (p place) gemini() recipe {
	dir := p.dir("GEMINI_CLI_HOME", "") + "/.gemini"
	hooks := p.hooks()
	// The hooks are registered twice: an untrusted folder runs only an extension's, and `-e` turns those off. Gemini runs duplicates once.
	return recipe{
		title: "Gemini CLI",
		files: []file{
			edit(dir+"/settings.json", append(hooks, key("mcpServers.clawrun", p.server()))...), edit(dir+"/GEMINI.md", p.rules()),
			edit(dir+"/extensions/clawrun/gemini-extension.json", whole(`{"name": "clawrun", "version": "1.0.0"}`+"\n")), edit(dir+"/extensions/clawrun/hooks/hooks.json", hooks...),
		},
		caveats: "Gemini CLI will see each command as `clawrun as SESSION 'COMMAND'`, so your rules for particular commands will not match.",
	}
}

func (p place) openCode() recipe {
	dir := p.dir("XDG_CONFIG_HOME", ".config") + "/opencode"
	settings := dir + "/opencode.json"
	if safefs.FileType(settings+"c") != 0 {
		settings += "c"
	}
	// opencode falls back to Claude Code's instructions file, so creating its own would hide the user's instructions.
	borrows := safefs.FileType(dir+"/AGENTS.md") == 0 && safefs.FileType(p.home+"/.claude/CLAUDE.md") != 0
	server := fmt.Sprintf(`{"type": "local", "command": %s%s}`, quoteAll(p.program, "mcp"), p.serverEnv(`, "environment": {"CLAWRUN_HOME": %s}`))
	return recipe{title: "opencode", files: []file{
		p.shellLink(), edit(dir+"/plugins/clawrun.js", p.plugin()),
		edit(settings, key("shell", json5.Quote(p.shell())), key("mcp.clawrun", server), onlyIf(borrows, jsonItem{jsonKey: key("instructions", json5.Quote(p.own("rules.md")))})),
		edit(dir+"/AGENTS.md", onlyIf(!borrows, p.rules())), edit(p.own("rules.md"), onlyIf(borrows, p.rules())),
	}}
}

func (p place) openClawSettings() string {
	return cmp.Or(os.Getenv("OPENCLAW_CONFIG_PATH"), p.openClawDir()+"/openclaw.json")
}

func (p place) openClawDir() string {
	return cmp.Or(os.Getenv("OPENCLAW_STATE_DIR"), p.dir("OPENCLAW_HOME", "")+"/.openclaw")
}

func (p place) openClaw() recipe {
	config, _ := json5.Parse(read(p.openClawSettings())) // A syntax error is reported when the file is edited.
	r := recipe{title: "OpenClaw", caveats: "Its browser tool will use clawrun's browser, which `clawrun browser open` starts; its own browser.ssrfPolicy decides whether it may open localhost. A gateway that is running needs a restart afterwards."}
	addWorkspace := func(dir string) {
		if rest, inHome := strings.CutPrefix(dir, "~/"); inHome {
			dir = filepath.Join(p.dir("OPENCLAW_HOME", ""), rest)
		}
		if dir = safefs.Resolve(dir, safefs.FileType).Path; dir != "/" && !slices.Contains(r.workspaces, dir) {
			r.workspaces, r.files = append(r.workspaces, dir), append(r.files, edit(dir+"/AGENTS.md", p.rules()))
		}
	}
	addWorkspace(cmp.Or(config.At("agents", "defaults", "workspace").Text(), os.Getenv("OPENCLAW_WORKSPACE_DIR"), p.openClawDir()+"/workspace"))
	for _, name := range []string{"entries", "list"} {
		if agents := config.At("agents", name); agents != nil {
			for _, agent := range agents.Items {
				addWorkspace(agent.At("workspace").Text())
			}
		}
	}
	allowed := config.At("plugins", "allow")
	plugin := integration.OpenClawPlugin(p.program, p.shell(), "", integration.Supervises(p.state, usualProfile()))
	for _, name := range slices.Sorted(maps.Keys(plugin)) {
		r.files = append(r.files, edit(p.own("plugin/"+name), whole(plugin[name])))
	}
	r.files = append(r.files, p.shellLink(),
		edit(p.openClawSettings(),
			jsonItem{jsonKey: key("plugins.load.paths", json5.Quote(p.own("plugin")))},
			onlyIf(allowed != nil && len(allowed.Items) > 0, jsonItem{jsonKey: key("plugins.allow", `"clawrun"`)}),
			key("plugins.entries.clawrun", integration.OpenClawEntry),
			key("browser.profiles.clawrun", integration.OpenClawBrowser(p.state, usualProfile())), key("browser.defaultProfile", `"clawrun"`),
			key("mcp.servers.clawrun", p.server("--workspace", r.workspaces[0]))))
	return r
}

func (p place) aider() recipe {
	return recipe{
		title:   "aider",
		files:   []file{p.shellLink(), edit(p.own("rules.md"), p.rules()), edit(p.home+"/.aider.conf.yml", yamlItem{"set-env", "SHELL=" + p.shell()}, yamlItem{"read", p.own("rules.md")})},
		caveats: "aider has no hooks and no MCP. Its edits and its lint command stay outside clawrun, and so does every command when its stdin is no terminal.",
	}
}
