package keys

import (
	"errors"
	"os"
	"slices"
	"sync"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/policy/envfile"
	"clawrun/internal/policy/placeholder"
	"clawrun/internal/policy/secret"
)

func keyFor(name, host string) Key {
	return Of([]api.Grant{{Kind: api.GrantKey, Value: name, Host: host}})[0]
}

func sourcesIn(t *testing.T, env, files map[string]string) Sources {
	t.Helper()
	env["HOME"] = t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(env["HOME"]+"/"+name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Sources{Getenv: func(name string) string { return env[name] }, EnvFiles: envfile.Set{Workspace: env["HOME"], Patterns: []string{".env", ".env.*"}}}
}

func TestAHostHasOneSpelling(t *testing.T) {
	for written, want := range map[string]string{
		"API.example.com.": "api.example.com", "https://a.test:443/": "a.test", "a.test:08443": "a.test:8443",
		"http://127.0.0.1:80": "localhost:80", "[::1]:3000": "localhost:3000",
		"": "", "localhost": "", "https://localhost:1": "", "http://a.test": "", "*.a.test": "", "a.test/v1": "", "me@a.test": "", "a.test:0": "", "a.test:70000": "", "10.0.0.1": "",
	} {
		if got, err := CleanHost(written); got != want || (err == nil) != (want != "") {
			t.Errorf("%q became %q (%v), want %q", written, got, err, want)
		}
	}
}

func TestWhichValueCounts(t *testing.T) {
	env, key := map[string]string{"K": "sk-variable"}, keyFor("K", "a.test")
	sources := sourcesIn(t, env, map[string]string{".env": "K=plain\n", ".env.local": "K=ghp_local\n", ".env.production": "K=production\n"})
	if got := sources.Value(key); got != "sk-variable" {
		t.Errorf("with the variable set, the value is %q", got)
	}
	if got, want := sources.Placeholders(key), []string{placeholder.For("K", "ghp_"), placeholder.For("K", "sk-"), placeholder.For("K", "")}; !slices.Equal(got, want) {
		t.Errorf("the placeholders are %q, want %q", got, want)
	}
	if env["K"] = placeholder.For("K", ""); sources.Value(key) != "ghp_local" {
		t.Errorf("with a placeholder in the variable, the value is %q", sources.Value(key))
	}
	if key.From = "pass show k"; sources.Value(key) != "" {
		t.Error("a key with a command took another source's value")
	}
}

func TestEachRegistryGetsItsOwnToken(t *testing.T) {
	const npmrc = "\ufeffregistry = https://a.test/team\r\n\r\n; //a.test/team/:_authToken=old\r\n//a.test/other/:_authToken=other\r\n" +
		"//a.test/team/:_authToken=\"team==\"\r\n//b.test:8443/:_authToken=${B} # note\r\n"
	sources := sourcesIn(t, map[string]string{"B": "referred", "NODE_AUTH_TOKEN": "variable"}, map[string]string{".npmrc": npmrc})
	for host, want := range map[string]string{"a.test": "team==", "b.test:8443": "referred", "b.test": "variable"} {
		if got := sources.Value(keyFor("npm", host)); got != want {
			t.Errorf("%s gets %q, want %q", host, got, want)
		}
	}
	if sources.Roots = []string{sources.Getenv("HOME")}; sources.NPMRegistry().Host != api.PresetNPM.Host() {
		t.Error("a file that commands can write chose the registry")
	}
}

func TestAValueIsFetchedOnceAndOutlastsItsClient(t *testing.T) {
	var ring Ring
	var requests sync.WaitGroup
	key, asked := keyFor("K", "a.test"), 0
	for range 8 {
		requests.Go(func() {
			if got, err := ring.Fetch(t.Context(), key, func() (api.KeyValue, error) { asked++; return api.KeyValue{Secret: "shapeless"}, nil }); got.Secret != "shapeless" {
				t.Errorf("got %q (%v)", got, err)
			}
		})
	}
	if requests.Wait(); asked != 1 || secret.Mask("echo shapeless") != "echo "+secret.Mark {
		t.Errorf("it asked %d times, and a line is recorded as %q", asked, secret.Mask("echo shapeless"))
	}
	ring.slotOf(key).since = ring.slotOf(key).since.Add(-lifetime)
	for failure, want := range map[error]string{ErrNobodyToAsk: "shapeless", errors.New("the vault is locked"): ""} {
		if got, err := ring.Fetch(t.Context(), key, func() (api.KeyValue, error) { return api.KeyValue{}, failure }); got.Secret != want || (err == nil) != (want != "") {
			t.Errorf("after %q, got %q (%v)", failure, got, err)
		}
	}
}
