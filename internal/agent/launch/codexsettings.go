package launch

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"clawrun/internal/base/safefs"
)

// codexLayer is what one of Codex's settings files, or one -c, says of what clawrun needs to know.
type codexLayer struct {
	Provider   string                   `toml:"model_provider"`
	OpenAIURL  string                   `toml:"openai_base_url"`
	ChatGPTURL string                   `toml:"chatgpt_base_url"`
	Providers  map[string]codexEndpoint `toml:"model_providers"`
	Servers    map[string]codexEndpoint `toml:"mcp_servers"`
	Features   struct {
		Hooks    *bool `toml:"hooks"`
		Landlock *bool `toml:"use_legacy_landlock"`
	} `toml:"features"`
	Environment struct {
		Inherit string            `toml:"inherit"`
		Set     map[string]string `toml:"set"`
	} `toml:"shell_environment_policy"`
	// Earlier releases kept their profiles in the one file.
	Profile  string                `toml:"profile"`
	Profiles map[string]codexLayer `toml:"profiles"`
}

// codexEndpoint is a model's provider or an MCP server.
type codexEndpoint struct {
	BaseURL         string            `toml:"base_url"`
	URL             string            `toml:"url"`
	KeyVariable     string            `toml:"env_key"`
	TokenVariable   string            `toml:"bearer_token_env_var"`
	HeaderVariables map[string]string `toml:"env_http_headers"`
	// Variables has names, and tables that say where a name comes from.
	Variables []any `toml:"env_vars"`
}

// codexSettings is the sum of the layers. A project's own settings are left out, since Codex takes no provider from them.
type codexSettings struct {
	provider, openAIURL, chatGPTURL string
	// path is the PATH of its commands, if the settings keep the user's from them.
	path              string
	noHooks, landlock bool
	// providers and servers have what each layer says of each, with the strongest layer last.
	providers, servers map[string][]codexEndpoint
}

func (s *Start) readCodexSettings(home string) codexSettings {
	var layers []codexLayer
	add := func(text string) (parsed bool) {
		var layer codexLayer
		parsed = toml.Unmarshal([]byte(text), &layer) == nil
		layers = append(layers, layer)
		return parsed
	}
	read := func(path string) {
		add(safefs.PeekText(path)) // Codex reports a file that it cannot read or parse.
	}
	read("/etc/codex/config.toml")
	read(filepath.Join(home, "config.toml"))
	user := layers[len(layers)-1]
	profiles := append([]string{user.Profile}, s.optionValues("-p", "--profile")...)
	if profile := profiles[len(profiles)-1]; profile != "" {
		layers = append(layers, user.Profiles[profile])
		read(filepath.Join(home, profile+".config.toml"))
	}
	for _, setting := range s.optionValues("-c", "--config") {
		if key, value, _ := strings.Cut(setting, "="); !add(setting) { // Codex takes a value that is not TOML for a string.
			add(key + "=" + strconv.Quote(strings.TrimSpace(value)))
		}
	}
	for option, value := range map[string]string{"--enable": "true", "--disable": "false"} {
		for _, feature := range s.optionValues(option) {
			add("features." + feature + "=" + value)
		}
	}
	read(codexManaged)

	sum := codexSettings{providers: map[string][]codexEndpoint{}, servers: map[string][]codexEndpoint{}}
	for _, layer := range layers {
		sum.provider, sum.openAIURL, sum.chatGPTURL = cmp.Or(layer.Provider, sum.provider), cmp.Or(layer.OpenAIURL, sum.openAIURL), cmp.Or(layer.ChatGPTURL, sum.chatGPTURL)
		sum.path = cmp.Or(layer.Environment.Set["PATH"], sum.path)
		if layer.Environment.Inherit == "none" {
			sum.path = cmp.Or(sum.path, "/usr/local/bin:/usr/bin:/bin")
		}
		if layer.Features.Hooks != nil {
			sum.noHooks = !*layer.Features.Hooks
		}
		if layer.Features.Landlock != nil {
			sum.landlock = *layer.Features.Landlock
		}
		for name, provider := range layer.Providers {
			sum.providers[name] = append(sum.providers[name], provider)
		}
		for name, server := range layer.Servers {
			sum.servers[name] = append(sum.servers[name], server)
		}
	}
	return sum
}

// serveCodex gives Codex the addresses and the variables of its provider and its MCP servers.
func (s *Start) serveCodex(settings codexSettings) {
	s.reach(settings.openAIURL)
	s.reach(settings.chatGPTURL)
	local := append(s.optionValues("--local-provider"), settings.provider)
	for name, port := range map[string]string{"ollama": "11434", "lmstudio": "1234"} {
		if slices.Contains(local, name) || len(local) == 1 && slices.Contains(s.Request.Command.Argv, "--oss") {
			s.reach("http://localhost:" + cmp.Or(s.places.Getenv("CODEX_OSS_PORT"), port))
		}
	}
	agent := s.Request.Agent
	for _, layers := range append(slices.Collect(maps.Values(settings.servers)), settings.providers[settings.provider]) {
		var address string
		for _, endpoint := range layers {
			address = cmp.Or(endpoint.BaseURL, endpoint.URL, address)
			names := append(slices.Collect(maps.Values(endpoint.HeaderVariables)), endpoint.KeyVariable, endpoint.TokenVariable)
			for _, variable := range endpoint.Variables {
				if table, is := variable.(tomlTable); is {
					variable = table["name"]
				}
				name, _ := variable.(string)
				names = append(names, name)
			}
			agent.Secrets = slices.Concat(agent.Secrets, slices.DeleteFunc(names, func(name string) bool { return name == "" }))
		}
		s.reach(address)
	}
}
