package access

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestGitKeepsTheSettingsThatAreNoSecret(t *testing.T) {
	const secretKey = "url.https://me:decoy@example.com/.insteadOf"
	numbered := func(key, value string) []string {
		return []string{
			"GIT_CONFIG_COUNT=3", "GIT_CONFIG_KEY_0=a.first", "GIT_CONFIG_VALUE_0=it's 1",
			"GIT_CONFIG_KEY_1=" + key, "GIT_CONFIG_VALUE_1=" + value, "GIT_CONFIG_KEY_2=a.last", "GIT_CONFIG_VALUE_2=",
		}
	}
	parameters := func(setting string) []string {
		return []string{`GIT_CONFIG_PARAMETERS='a.first'='it'\''s 1' ` + setting + ` 'a.last='`}
	}
	for _, env := range [][]string{
		numbered(secretKey, "https://example.com/"), numbered("http.extraHeader", "Private-Token: decoy"), numbered("remote.origin.url", "https://decoy@example.com/"),
		parameters("'" + secretKey + "'='https://example.com/'"), parameters("'http.extraheader=Authorization: Basic decoy'"), parameters("'github.token'='decoy'"),
	} {
		planner, dir := newPlanner(t)
		made := plan(t, planner, dir, append(env, "GIT_CONFIG_NOSYSTEM=1")...)
		git := exec.Command("git", "config", "--list")
		git.Dir, git.Env = dir, made.Command.Env
		listed, err := git.CombinedOutput()
		if err != nil || !strings.Contains(string(listed), "a.first=it's 1\na.last=\n") {
			t.Errorf("with %q, git says %q (%v)", env, listed, err)
		}
		if strings.Contains(strings.Join(git.Env, " "), "decoy") || len(made.Removed) != 1 {
			t.Errorf("with %q, it removed %v and left %q", env, made.Removed, git.Env)
		}
	}
}

func TestACertificateGoesWithItsKey(t *testing.T) {
	planner, dir := newPlanner(t)
	made := plan(t, planner, dir, "GIT_SSL_CERT=/c.pem", "GIT_SSL_KEY=/k.pem", "PIP_CERT=/ca.pem")
	if !slices.Equal(made.Removed, []string{"GIT_SSL_CERT", "GIT_SSL_KEY"}) || made.Command.Getenv("GIT_SSL_CERT") != "" {
		t.Errorf("it removed %v", made.Removed)
	}
}

func TestAVariableThatSettingsReferToStaysEmpty(t *testing.T) {
	planner, dir := newPlanner(t)
	check(t, os.WriteFile(dir+"/work/.npmrc", []byte("//example.com/:_authToken=${NPM_TOKEN}\r\n"), 0o600))
	env := plan(t, planner, dir, "NPM_TOKEN=decoy", "API_TOKEN=decoy").Command
	if _, other := env.LookupEnv("API_TOKEN"); other || !slices.Contains(env.Env, "NPM_TOKEN=") {
		t.Errorf("the command gets %v", env.Env)
	}
}
