package guest

import (
	"strings"
	"testing"
)

func FuzzSSHArguments(f *testing.F) {
	f.Add("-o\x00SendEnv=GIT_PROTOCOL\x00-p\x0022\x00-lme\x00example.com\x00git-upload-pack 'a.git'")
	f.Add("git@[::1]\x00git-lfs-authenticate a upload")
	f.Fuzz(func(t *testing.T, line string) {
		brokered, isGit := parseGitCall(strings.Split(line, "\x00"))
		if !isGit || !brokered.Host.Valid() { // the daemon refuses the second
			return
		}
		if host := brokered.Host.String(); host[0] == '-' || strings.ContainsAny(host, " \t\n'\"$`;") || strings.Contains(brokered.Repository, "'") || !strings.HasPrefix(brokered.Service, "git-") {
			t.Fatalf("ssh would be given %+v", brokered)
		}
	})
}
