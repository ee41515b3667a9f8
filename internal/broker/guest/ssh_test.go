package guest

import (
	"strings"
	"testing"
)

func TestOnlyGitsOwnSSHCallsAreBrokered(t *testing.T) {
	for line, want := range map[string]string{
		"git@Git.example|git-upload-pack 'a.git'":                          "git@git.example|git-upload-pack|a.git",
		"-o|SendEnv=GIT_PROTOCOL|-p|2222|-lme|host|git-receive-pack 'a b'": "me@host:2222|git-receive-pack|a b",
		"-oProxyCommand=x|-F|config|-A|host|git-upload-archive 'a'":        "host|git-upload-archive|a",
		"host|git-lfs-authenticate a.git upload":                           "host|git-lfs-authenticate upload|a.git",

		"host":                                 "",
		"host|ls":                              "",
		"host|git-upload-pack 'a'; ls":         "",
		"host|git-upload-pack 'a' 'b'":         "",
		"host|git-upload-pack 'a'|more":        "",
		"host|git-lfs-authenticate a delete":   "",
		"-oProxyCommand=x|git-upload-pack 'a'": "",
		"ho st|git-upload-pack 'a'":            "",
	} {
		got := ""
		if call, isGit := parseGitCall(strings.Split(line, "|")); isGit {
			got = call.Host.String() + "|" + call.Service + "|" + call.Repository
		}
		if got != want {
			t.Errorf("ssh %s is brokered as %q, want %q", line, got, want)
		}
	}
}
