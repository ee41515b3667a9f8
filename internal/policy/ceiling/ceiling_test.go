package ceiling

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/overlap"
	"clawrun/internal/policy/bounds"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

func parsed(t *testing.T, text string) *Ceiling {
	t.Helper()
	c, err := Parse("/policy.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func written(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n[netwrk]":                              `:2: unknown key "netwrk"`,
		"[sync]\nurll = ''":                       `:2: unknown key "sync.urll"; the nearest valid one is "sync.url"`,
		"[sync]\nevery = 7":                       `:2: sync.every must be a string`,
		"[sync]\nurl = 'ftp://x'":                 `:2: sync.url is`,
		"[grants]\nforbid = ['dockr']":            `:2: grants.forbid: "dockr"`,
		"[network]\nmode = 'open'\nallow = []":    `:3: network.allow bounds nothing`,
		"[approval]\nsigners = '~/signers'":       `:2: approval.signers lies in home`,
		"[policy]\nprotected = [\n'!*.pem']":      `:3: policy.protected`,
		"extends = 'ci'":                          `:1: a ceiling can extend only`,
		"[agents.goose]\nhosts = ['example.com']": `cannot describe an agent`,
	} {
		if _, err := Parse("/policy.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestOnlyRootsFileCounts(t *testing.T) {
	dir, owner := t.TempDir(), uint32(os.Getuid())
	latest := Latest{source: &source{path: filepath.Join(dir, "policy.toml"), top: dir, root: func() uint32 { return owner }}}
	expect := func(change error, want string) {
		t.Helper()
		c, err := latest.Load()
		if change != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q (%v)", err, want, change)
		}
		if c.Refusal(api.Grant{Kind: api.GrantGPU}) == "" || bounds.Network(c.Bounds(), reach.Network{Mode: reach.Open}).Mode != reach.None {
			t.Fatal("a broken ceiling allows something")
		}
	}
	if c, err := latest.Load(); c != nil || err != nil {
		t.Fatal(c, err)
	}
	path := written(t, dir, "policy.toml", "\uFEFF[policy]\r\n\r\nmode = 'enforce'\r\n")
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if c, err := latest.Load(); !c.Enforces() {
		t.Fatal(err)
	}
	expect(os.Chmod(dir, 0o775), "could be replaced")
	expect(os.Chmod(path, 0o646), "policy.toml is writable by others")
	owner++
	expect(nil, "does not belong to root")
	expect(errors.Join(os.Remove(path), os.Symlink("missing", path)), "leads to no file")
}

func TestGrants(t *testing.T) {
	c := parsed(t, `
network = {allow = ["*.example.com", "github.com"], host_ports = [5432], addresses = ["10.1.0.0/16"]}
filesystem = {hidden = ["~/vault", "/srv/*.key"]}
environment.remove = ["AWS_*"]
policy = {mode = "enforce", allow = ["rm -r out/{x}"]}
grants.forbid = ["docker"]`)
	for line, allowed := range map[string]bool{
		"domain a.example.com": true, "domain *.a.example.com": true, "domain example.com": false, "domain *.com": false, "domain badexample.com": false,
		"address 10.1.2.3:80": true, "address 10.1.0.0/24": true, "address 10.0.0.0/8": false, "address 192.0.2.1": false, "port 5432": true, "port 3128": false,
		"github github.com": true, "github git.test": false, "ssh git@a.example.com": true, "ssh git.test:22": false, "ssh 10.1.0.1": true, "ssh localhost": false,
		"key a.example.com:8443": true, "key api.test": false, "key localhost:3000": false,
		"database postgres://u@localhost:5432/a": true, "database postgres://u@db.test:5432/a": false, "database postgres://u@10.1.0.9:5432/a": true,
		"docker /run/engine": false, "socket /run/docker.sock": false, "socket /run/redis.sock": true, "socket /h/vault/s": false,
		"path /h/vault": false, "path /h/vault/a": false, "path /srv/a.key": false, "path /h/notes": true, "env AWS_SECRET": false, "env NPM_TOKEN": true,
		"command rm -r out/{x}": true, "command rm -r {x}": false, "directory /w": false, "always 1": false, "once 1": true,
	} {
		kind, value, _ := strings.Cut(line, " ")
		if why := c.Refusal(api.Grant{Kind: api.GrantKind(kind), Value: value, Host: value}, "/h"); (why == "") != allowed || !allowed && !strings.Contains(why, "/policy.toml") {
			t.Errorf("%s: %q", line, why)
		}
	}
}

func TestOnlyItsSignersDelegate(t *testing.T) {
	c := parsed(t, "policy.mode = 'enforce'\napproval.signers = '/etc/signers'")
	c.changed = time.Now()
	grant := api.Grant{Kind: api.GrantDirectory, Proof: api.BySignature, Since: c.changed.Add(time.Second)}
	if c.Refusal(grant) != "" || parsed(t, "policy.mode = 'enforce'").Refusal(grant) == "" {
		t.Error("a signed delegation must count just where the ceiling names the signers")
	}
	if grant.Since = c.changed.Add(-time.Second); c.Refusal(grant) == "" {
		t.Error("a delegation from before the ceiling counts")
	}
}

func TestNetwork(t *testing.T) {
	b := parsed(t, "network = {allow = ['api.example.com'], host_ports = [80]}").Bounds()
	model := reach.Service{Host: "api.example.com", Port: 443}
	got := bounds.Network(b, reach.Network{
		Mode: reach.Allowlist, Domains: []string{"*.example.com", "other.test"}, AllHostPorts: true, Ranges: []reach.Range{{Prefix: netip.MustParsePrefix("10.0.0.0/8")}},
		Endpoints: []reach.Service{model, {Host: "model.test", Port: 443}, {Host: "127.0.0.1", Port: 11434}, {Host: "x.localhost", Port: 81}},
		Proxies:   []reach.Service{{Host: "10.0.0.1", Port: 3128}},
	})
	want := reach.Network{Mode: reach.Allowlist, Domains: []string{model.Host}, HostPorts: []uint16{80}, Endpoints: []reach.Service{model}, Proxies: []reach.Service{}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestSync(t *testing.T) {
	dir, c := t.TempDir(), parsed(t, "[sync]\nurl = 's3://team'\ncontents = false")
	got, err := c.Sync(written(t, dir, "settings.toml", "\uFEFF[sync]\r\nurl = 'file:///mine'\r\ncontents = true\r\nanonymize = true\r\nevery = 'forever'\r\nkey = '/missing'\r\n"))
	if err != nil || got.URL != "s3://team" || !got.FixedURL || got.Contents || !got.Anonymize || got.FixedAnonymize || got.Key != "" || got.Interval(time.Minute) != time.Minute {
		t.Errorf("%+v, %v", got, err)
	}
	if got, err := c.Sync(written(t, dir, "settings.toml", "[")); err != nil || got.URL != "s3://team" {
		t.Errorf("broken settings stop the record: %+v, %v", got, err)
	}
}

// The result is never looser than the profile or the ceiling, and each of its values has an origin.
func TestResultIsTheStricter(t *testing.T) {
	choices := [][]string{
		{`network.mode = "allowlist"`, `network.mode = "none"`}, {`network.allow = ["a.b.c"]`, `network.allow = ["*.b.c", "d.e"]`},
		{`network.host_ports = [1, 2]`, `network.host_ports = [2, 3]`, `network.all_host_ports = true`}, {`limits.processes = 5`, `limits.processes = 50`},
		{`policy.mode = "enforce"`, `policy.mode = "observe"`}, {`policy.allow = ["rm a"]`, `policy.allow = ["rm a", "rm b"]`}, {`policy.rebuildable = ["src"]`},
		{`filesystem.hidden = ["~/a"]`, `filesystem.readable = ["~/a/b"]`}, {`approval.password_from = "low"`, `approval.password_from = "high"`}, {`budget.calls = 9`, `budget.enabled = true`},
	}
	random, dir := rand.New(rand.NewPCG(2, 1)), t.TempDir()
	draw := func() (text string) {
		for _, lines := range choices {
			if at := random.IntN(len(lines) + 1); at < len(lines) {
				text += lines[at] + "\n"
			}
		}
		return text
	}
	for range 60 {
		top, own := draw(), draw()
		c, path := parsed(t, top), written(t, dir, "p.toml", own)
		profile, err := profiles.Library(dir).Load(path)
		got, origins, explainErr := c.Explain(profiles.Library(dir), path)
		if err != nil || explainErr != nil || slices.ContainsFunc(origins, func(o profiles.Origin) bool { return o.Source == "" }) {
			t.Fatal(err, explainErr, origins)
		}
		if key := looserKey(got, profile) + looserKey(got, c.own); key != "" || len(got.Filesystem.Readable) > 0 && c.sets("filesystem.hidden") {
			t.Fatalf("under\n%s\nthis profile is too loose in %s:\n%s", top, key, own)
		}
		if c.Enforces() && slices.Contains(got.Policy.Rebuildable, "src") != (strings.Contains(top, "src") && strings.Contains(own, "src")) {
			t.Fatalf("under\n%s\nrebuildable is %q", top, got.Policy.Rebuildable)
		}
	}
}

func looserKey(got, than profiles.Profile) string {
	above := func(value, limit int) bool { return limit != 0 && (value == 0 || value > limit) }
	unlisted := func(items, listed []string) bool {
		return slices.ContainsFunc(items, func(item string) bool { return !overlap.Covered(item, listed, overlap.Domain) })
	}
	wide, narrow := than.Network, got.Network
	for key, looser := range map[string]bool{
		"mode":     wide.Mode == profiles.None && narrow.Mode != profiles.None,
		"allow":    wide.Mode == profiles.Allowlist && (narrow.Mode == profiles.Open || unlisted(narrow.Allow, wide.Allow)),
		"ports":    wide.HostPorts != nil && (narrow.AllHostPorts || slices.ContainsFunc(narrow.HostPorts, func(port int) bool { return !slices.Contains(wide.HostPorts, port) })),
		"limits":   above(got.Limits.Processes, than.Limits.Processes) || above(got.Budget.Calls, than.Budget.Calls),
		"policy":   than.Policy.Enforces() && (!got.Policy.Enforces() || unlisted(got.Policy.Allow, than.Policy.Allow)),
		"hidden":   unlisted(than.Filesystem.Hidden, got.Filesystem.Hidden),
		"approval": than.Approval.PasswordFrom != "" && got.Approval.PasswordFrom != "low" && got.Approval.PasswordFrom != than.Approval.PasswordFrom,
	} {
		if looser {
			return key
		}
	}
	return ""
}
