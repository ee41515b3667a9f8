package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/broker/host"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/config/statedir"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/envfile"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/keys"
	"clawrun/internal/policy/placeholder"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
)

// keyFlags are the flags of allow and revoke that only a key takes.
type keyFlags struct {
	hosts []string
	from  string
}

func isPreset(word string) bool { return api.KeyPreset(word).Host() != "" }

// namesKey reports whether the first argument of allow or revoke is about a key.
func namesKey(kind string) bool { return api.GrantKind(kind) == api.GrantKey || isPreset(kind) }

func (f keyFlags) check(verb *cobra.Command, kind string) error {
	switch given := verb.Flags().Changed("from"); {
	case !namesKey(kind) && (given || f.hosts != nil):
		return misused(verb, "only a key takes --host or --from")
	case given && (strings.TrimSpace(f.from) == "" || !utf8.ValidString(f.from)):
		return misused(verb, "--from takes a command that prints the key, such as 'pass show example'")
	}
	return nil
}

// parseKeys returns a grant for each key and host that the arguments name. Its errors repeat no argument that may be a key's value.
func (g granting) parseKeys(flags keyFlags, withDefaults bool) (parsed []api.Grant, err error) {
	names, hosts := g.args[1:], flags.hosts
	if isPreset(g.args[0]) {
		names, hosts = g.args[:1], slices.Concat(g.args[1:], hosts)
	}
	switch {
	case !utf8.ValidString(g.workspace):
		return nil, fmt.Errorf("the grant %w", errNotText)
	case len(names) == 0 && !withDefaults && hosts == nil:
		return []api.Grant{{Workspace: g.workspace, Kind: api.GrantKey}, {Workspace: g.workspace, Kind: api.GrantGitHub}}, nil
	case len(names) == 0, len(names) > 1 && (len(hosts) > 0 || flags.from != ""):
		return nil, errors.New("name one key, by its variable and not its value, as in `clawrun allow key STRIPE_KEY --host api.stripe.com`")
	}
	for _, name := range names {
		if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) || secret.Mask(name) != name {
			return nil, errors.New("a key is named by its variable alone, never by its value; export the variable and give its name, or add --from 'COMMAND'")
		} else if slices.Contains([]string{"PATH", "HOME", "PWD", "SHELL"}, name) || strings.HasPrefix(name, "CLAWRUN_") {
			return nil, fmt.Errorf("commands need %s as it is; name the variable that holds the key", name)
		}
		own := hosts
		if len(own) == 0 && withDefaults {
			if own = []string{g.usualHost(api.KeyPreset(name))}; own[0] == "" {
				return nil, errors.New("a key needs --host, to say where it may be sent; only github, npm, openai and anthropic need none")
			}
		} else if len(own) == 0 {
			parsed = append(parsed, keyGrant(g.workspace, name, ""))
		}
		for _, written := range own {
			clean, err := g.keyHost(name, written)
			if err != nil {
				return nil, fmt.Errorf("the host %q %w", secret.Mask(written), err)
			}
			grant := keyGrant(g.workspace, name, clean)
			if grant.From = flags.from; !slices.Contains(parsed, grant) {
				parsed = append(parsed, grant)
			}
		}
	}
	return parsed, nil
}

func keyGrant(workspace, name, host string) api.Grant {
	if api.KeyPreset(name) == api.PresetGitHub {
		return api.Grant{Workspace: workspace, Kind: api.GrantGitHub, Value: host}
	}
	return api.Grant{Workspace: workspace, Kind: api.GrantKey, Value: name, Host: host}
}

func (g granting) keyHost(name, written string) (string, error) {
	if api.KeyPreset(name) == api.PresetGitHub {
		return grantKinds[api.GrantGitHub](g, written)
	}
	return keys.CleanHost(written)
}

func (g granting) usualHost(preset api.KeyPreset) string {
	if preset == api.PresetNPM {
		registry := g.keySources().NPMRegistry()
		return registry.Scheme + "://" + registry.Host
	}
	return preset.Host()
}

func (g granting) keySources() keys.Sources {
	profile, err := profiles.Library(g.profiles).Load(shell.ChosenProfile(""))
	if err == nil {
		profile, _ = ceiling.Over(profile.Tighten(filepath.Join(g.workspace, profiles.WorkspaceFile))) // The next command reports a faulty profile.
	}
	files := envfile.Set{Workspace: g.workspace, Patterns: profile.Filesystem.EnvFiles}
	return keys.Sources{Getenv: os.Getenv, EnvFiles: files, Roots: []string{g.workspace}}
}

// allowKeys grants keys, and hands the daemon the values that it finds. A command that prints none is refused, since it may be mistyped.
func (a *app) allowKeys(daemon client.Client, g granting, flags keyFlags) error {
	if a.key != "" {
		return errTakesNoKey
	}
	granted, err := g.parseKeys(flags, true)
	if err != nil {
		return api.Fail(api.Misused, "%v", err)
	}
	var ring keys.Ring
	var notes []string
	request, sources := api.Request{Allow: granted}, g.keySources()
	for i, key := range keys.Of(granted) {
		value, err := findValue(key, sources, &ring)
		switch {
		case err != nil && key.From != "":
			return api.Fail(api.Misused, "nothing was granted, since %v", err)
		case err != nil:
			notes = append(notes, "the grant stands, but "+err.Error())
		case len(value.Secret) >= secret.Shortest && strings.Contains(key.From, value.Secret):
			return api.Fail(api.Misused, "nothing was granted, since the command would be stored, and holds the key itself; have it read the key from a password manager or a file")
		}
		granted[i].Prefix, request.Keys = placeholder.Prefix(value.Secret), append(request.Keys, value)
	}
	if _, err := a.ask(daemon, request); err != nil {
		return err
	}
	for _, note := range slices.Compact(notes) {
		shell.Say(note)
	}
	return a.confirm("Allowed %s in %s.\n", granted)
}

func findValue(key keys.Key, sources keys.Sources, ring *keys.Ring) (value api.KeyValue, err error) {
	if value.Secret = cmp.Or(sources.Value(key), ring.Known(key).Secret); value.Secret != "" {
		return value, nil
	}
	call := key.Call()
	if call == nil {
		return value, fmt.Errorf("the key has no value yet; %s", key.WaysToSet())
	}
	call.Untrusted = sources.Roots
	value, err = host.Fetch(call)
	ring.Keep(key, value)
	return value, err
}

func describeKey(grant api.Grant) (text string) {
	if grant.Host != "" {
		text = " for " + display.Harmless(grant.Host)
	}
	if grant.From != "" {
		text += " (from " + display.Harmless(grant.From) + ")"
	}
	return text
}

// rememberKeys has this process mask the values that it can find of any workspace's keys.
func rememberKeys(home statedir.Dir) {
	store, err := grants.Open(home.Grants())
	if err != nil {
		return // The daemon reports a faulty file.
	}
	for _, key := range keys.Of(store.All()) {
		secret.Remember(granting{workspace: key.Workspace, profiles: home.Profiles()}.keySources().Value(key))
	}
}
