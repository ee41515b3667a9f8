package guest

import (
	"strings"
	"testing"
)

func FuzzSSHArguments(f *testing.F) {
	f.Add("-o\x00SendEnv=GIT_PROTOCOL\x00-p\x0022\x00-lme\x00example.com\x00git-upload-pack 'a.git'")
	f.Add("git@[::1]\x00git-lfs-authenticate a upload")
	f.Fuzz(func(t *testing.T, line string) {
		errand, isGit := gitErrand(strings.Split(line, "\x00"))
		if !isGit || !errand.Host.Valid() { // the daemon refuses the second
			return
		}
		if host := errand.Host.String(); host[0] == '-' || strings.ContainsAny(host, " \t\n'\"$`;") || strings.Contains(errand.Repository, "'") || !strings.HasPrefix(errand.Service, "git-") {
			t.Fatalf("ssh would be given %+v", errand)
		}
	})
}
