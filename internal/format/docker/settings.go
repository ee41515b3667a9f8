// Package docker reads the settings of Docker's command line, and an engine's list of containers.
package docker

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
)

// SystemSocket is where clients look for the engine if nothing names another.
const SystemSocket = "/var/run/docker.sock"

// Settings are one user's.
type Settings struct {
	// Dir is ~/.docker, or what DOCKER_CONFIG names.
	Dir    string
	getenv func(string) string
	config map[string]json.RawMessage
}

// Read finds the settings by the user's variables. Like Docker, it takes a faulty file for an empty one.
func Read(getenv func(string) string) Settings {
	s := Settings{Dir: cmp.Or(getenv("DOCKER_CONFIG"), path.Join(getenv("HOME"), ".docker")), getenv: getenv}
	if json.Unmarshal(readSmall(s.File()), &s.config) != nil {
		s.config = nil
	}
	return s
}

// File returns the path of the file that also has the registries' credentials.
func (s Settings) File() string { return path.Join(s.Dir, "config.json") }

// HasLogins reports whether the user has logged in to a registry.
func (s Settings) HasLogins() bool {
	var logins map[string]json.RawMessage
	return json.Unmarshal(s.config["auths"], &logins) == nil && len(logins) > 0
}

// Plugins returns the directory of the user's own plugins, such as compose and buildx.
func (s Settings) Plugins() string { return path.Join(s.Dir, "cli-plugins") }

// Chosen returns the address that DOCKER_HOST or the current context names, or "" if the user has chosen none.
func (s Settings) Chosen() (string, error) {
	if address := s.getenv("DOCKER_HOST"); address != "" {
		return address, nil
	}
	var name string
	_ = json.Unmarshal(s.config["currentContext"], &name) // Most files have no such key.
	if name = cmp.Or(s.getenv("DOCKER_CONTEXT"), name); name == "" || name == "default" {
		return "", nil
	}
	var context struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	file := fmt.Sprintf("%s/contexts/meta/%x/meta.json", s.Dir, sha256.Sum256([]byte(name)))
	if json.Unmarshal(readSmall(file), &context) != nil || context.Endpoints.Docker.Host == "" {
		return "", fmt.Errorf("the current Docker context, %q, is missing or damaged", name)
	}
	return context.Endpoints.Docker.Host, nil
}

// UsualSockets returns where Docker and Podman listen unless they are told otherwise, the likeliest first.
func (s Settings) UsualSockets(uid int) []string {
	runtime := cmp.Or(s.getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", uid))
	return []string{SystemSocket, runtime + "/docker.sock", s.Dir + "/desktop/docker.sock", runtime + "/podman/podman.sock", "/run/podman/podman.sock"}
}

// Files returns a copy of the settings and the contexts, by their paths in Dir. It never has a context's
// TLS keys. Plugins are still found in their own directory.
func (s Settings) Files(withCredentials bool) map[string]string {
	config := map[string]json.RawMessage{}
	for key, value := range s.config {
		if withCredentials || isHarmless(key, value) {
			config[key] = value
		}
	}
	const pluginDirs = "cliPluginsExtraDirs"
	var dirs []string
	_ = json.Unmarshal(s.config[pluginDirs], &dirs)                 // Most files have no such key.
	config[pluginDirs], _ = json.Marshal(append(dirs, s.Plugins())) // Strings always encode.
	text, _ := json.MarshalIndent(config, "", "\t")                 // So does what was just decoded.
	files := map[string]string{"config.json": string(text) + "\n"}
	contexts, _ := os.ReadDir(s.Dir + "/contexts/meta") // Most users have none.
	for _, context := range contexts {
		name := "contexts/meta/" + context.Name() + "/meta.json"
		if content := readSmall(path.Join(s.Dir, name)); json.Valid(content) {
			files[name] = string(content)
		}
	}
	return files
}

// isHarmless knows the keys that hold no secret, so that a key which Docker adds later is left out.
func isHarmless(key string, value json.RawMessage) bool {
	if key == "proxies" {
		return !bytes.ContainsRune(value, '@')
	}
	return strings.HasSuffix(key, "Format") || slices.Contains([]string{"currentContext", "aliases", "detachKeys", "experimental", "features", "pruneFilters"}, key)
}

func readSmall(name string) []byte {
	const largest = 1 << 20
	file, err := safefs.OpenRegular(safefs.Resolve(name, safefs.FileType).Path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	content, _ := io.ReadAll(io.LimitReader(file, largest)) // What is cut short is not valid JSON.
	return bytes.TrimPrefix(content, []byte("\ufeff"))
}
