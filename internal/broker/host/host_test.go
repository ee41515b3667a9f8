package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"clawrun/internal/api"
)

// fakePrograms leaves on PATH only an ssh and a gpg that print their arguments.
// The workspace has its own, earlier on PATH, which must never run.
func fakePrograms(t *testing.T) (home, workspace string) {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for dir, script := range map[string]string{home + "/bin": `echo "$@"`, home + "/work": "echo planted"} {
		must(t, os.Mkdir(dir, 0o700))
		for _, name := range []string{"ssh", "gpg"} {
			must(t, os.WriteFile(dir+"/"+name, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
		}
	}
	for name, value := range map[string]string{"HOME": home, "PATH": home + "/work:" + home + "/bin", "GIT_SSH": "", "GIT_SSH_COMMAND": ""} {
		t.Setenv(name, value)
	}
	return home, home + "/work"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyCommitsAndTagsAreSigned(t *testing.T) {
	_, workspace := fakePrograms(t)
	hash := strings.Repeat("a", 40)
	for payload, signed := range map[string]bool{
		"tree " + hash + "\nauthor A": true, "tree " + hash + "\nparent " + hash: true, "object " + hash + "\ntype commit": true,
		"": false, "a login's challenge": false, "tree abc\nauthor A": false, "Dear bank,\ntree " + hash + "\nauthor A": false,
	} {
		reply, err := brokeredCall{&api.BrokeredCall{Key: "a key", Payload: []byte(payload), Untrusted: []string{workspace}}}.sign()
		if signed && (err != nil || string(reply.Output) != "--status-fd=2 -bsau a key\n") || !signed && (err == nil || reply.Output != nil) {
			t.Errorf("signing %q gives %q, %v", payload, reply.Output, err)
		}
	}
}

func TestSSHRunsOnlyGitOnASafeRepository(t *testing.T) {
	home, workspace := fakePrograms(t)
	must(t, os.Symlink(workspace, home+"/link"))
	serve := func(service, repository string) (string, error) {
		output, err := os.Create(home + "/output")
		must(t, err)
		fd := int(output.Fd())
		_, refusal := brokeredCall{&api.BrokeredCall{
			Host: api.Host{Name: "127.0.0.1", Port: "2222"}, Service: service, Repository: repository,
			Untrusted: []string{workspace}, Hidden: []string{home + "/secret.git"},
		}}.serveGit([]int{fd, fd, fd})
		must(t, output.Close())
		printed, err := os.ReadFile(output.Name())
		must(t, err)
		return string(printed), refusal
	}
	args, err := serve("git-upload-pack", "a b.git")
	if err != nil || !strings.HasSuffix(args, " -p 2222 127.0.0.1 git-upload-pack 'a b.git'\n") || !strings.Contains(args, "ClearAllForwardings=yes") {
		t.Errorf("ssh got %q, %v", args, err)
	}
	if args, err := serve("sh", "a.git"); err == nil || args != "" {
		t.Errorf("a shell was served: %q, %v", args, err)
	}
	for _, repository := range []string{"", "--help", "a'b", "a\nb", `a\b`, workspace + "/r", "work/r", "~/work/r", "link/r", "secret"} {
		if args, err := serve("git-receive-pack", repository); err == nil || args != "" {
			t.Errorf("%q was served: %q, %v", repository, args, err)
		}
	}
}
