package access

import (
	"crypto/x509"
	"os"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/policy/trust"
	"clawrun/profiles"
	"clawrun/sandbox/command"
)

// ownAuthority writes a new authority's certificate to a file.
func ownAuthority(t *testing.T, name string) *trust.Authority {
	t.Helper()
	authority, err := trust.NewAuthority()
	check(t, err)
	check(t, os.WriteFile(name, []byte(authority.PEM()), 0o600))
	return authority
}

// trusting plans a command as if a host had a key.
func trusting(t *testing.T, planner *Planner, dir string, env ...string) *Plan {
	t.Helper()
	made := plan(t, planner, dir, env...)
	request := &api.Run{Command: made.Command}
	check(t, planner.offerTrust(made, request, profiles.Places{Home: dir + "/home", Workspace: dir + "/work", Getenv: request.Command.Getenv}, true))
	return made
}

func TestNoTrustWithoutAKeyOrARule(t *testing.T) {
	planner, dir := newPlanner(t)
	made := plan(t, planner, dir)
	if made.Roots != nil || len(made.Sandbox.Files.Secrets) > 0 || made.Command.Getenv(openSSLBundle) != "" || made.Sandbox.Files.Appended[trust.SystemBundle()] != "" {
		t.Errorf("the command trusts an authority: %v", made.Command.Env)
	}
}

func TestCommandKeepsWhatItTrustsOutside(t *testing.T) {
	planner, dir := newPlanner(t)
	company, project, hidden := ownAuthority(t, dir+"/data/company.pem").PEM(), ownAuthority(t, dir+"/work/ca.pem").PEM(), dir+"/home/.ssh"
	check(t, os.Mkdir(hidden, 0o700))
	ownAuthority(t, hidden+"/ca.pem")
	check(t, os.WriteFile(dir+"/work/.npmrc", []byte("\ufeffcafile = \"ca.pem\"\r\n"), 0o600))
	check(t, os.WriteFile(dir+"/home/.gitconfig", []byte("[http]\nsslCAInfo = "+dir+"/data/company.pem\n"), 0o600))
	made := trusting(t, planner, dir, "NODE_EXTRA_CA_CERTS="+dir+"/data/company.pem", "CURL_CA_BUNDLE="+dir+"/work/ca.pem", "PIP_CERT=/missing", "AWS_CA_BUNDLE="+hidden+"/ca.pem")
	authority, err := planner.authority()
	check(t, err)
	files, own := made.Sandbox.Files, authority.PEM()
	for variable, want := range map[string]string{
		"NODE_EXTRA_CA_CERTS": company + own, "DENO_CERT": own, curlBundle: project + own, requestsBundle: project + own, npmBundle: project + own,
		gitBundle: "", pipBundle: "", awsBundle: "",
	} {
		if got := files.Secrets[made.Command.Getenv(variable)]; got != want {
			t.Errorf("%s has %d certificates, or the wrong ones", variable, strings.Count(got, "BEGIN"))
		}
	}
	if files.Appended[dir+"/data/company.pem"] != own {
		t.Error("the file that git's settings name lacks the authority")
	}

	inherited := made.Command
	restoreBundles(&inherited, &command.Spec{Env: []string{"CURL_CA_BUNDLE=/own.pem"}})
	if _, set := inherited.LookupEnv("DENO_CERT"); set || inherited.Getenv(curlBundle) != "/own.pem" {
		t.Errorf("an agent's command has %v", inherited.Env)
	}
}

func TestRootsLeaveOutWhatCommandsCanWrite(t *testing.T) {
	planner, dir := newPlanner(t)
	company, planted := ownAuthority(t, dir+"/data/company.pem"), ownAuthority(t, dir+"/work/planted.pem")
	check(t, os.Symlink(dir+"/work/planted.pem", dir+"/data/link.pem"))
	check(t, os.Symlink(dir+"/data/company.pem", dir+"/work/link.pem"))
	check(t, os.WriteFile(dir+"/work/.npmrc", []byte("cafile="+dir+"/data/company.pem\n"), 0o600))
	check(t, os.WriteFile(dir+"/data/npmrc", []byte("cafile="+dir+"/data/company.pem\n"), 0o600))
	own, err := planner.authority()
	check(t, err)
	for variable, counts := range map[string]bool{
		"SSL_CERT_FILE=@/data/company.pem": true, "NODE_EXTRA_CA_CERTS=@/data/company.pem": true, "SSL_CERT_DIR=/missing:@/data": true, "NPM_CONFIG_USERCONFIG=@/data/npmrc": true,
		"SSL_CERT_FILE=@/work/planted.pem": false, "GIT_SSL_CAINFO=@/data/link.pem": false, "CURL_CA_BUNDLE=@/work/link.pem": false, "SSL_CERT_DIR=@/work": false,
	} {
		roots := trusting(t, planner, dir, strings.ReplaceAll(variable, "@", dir)).Roots()
		verifies := func(authority *trust.Authority) bool {
			server, err := authority.Certificate("example.com")
			check(t, err)
			_, err = server.Leaf.Verify(x509.VerifyOptions{Roots: roots})
			return err == nil
		}
		if verifies(company) != counts || verifies(planted) || verifies(own) {
			t.Errorf("with %s the roots have the company's %t, the planted %t, and clawrun's %t", variable, verifies(company), verifies(planted), verifies(own))
		}
	}
}
