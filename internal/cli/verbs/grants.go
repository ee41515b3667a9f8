package verbs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/policy/hint"
)

// grantVerb completes a verb that is about one workspace's grants.
func (a *app) grantVerb(verb *cobra.Command, run func(client.Client, granting) error) *cobra.Command {
	var named string
	verb.Flags().StringVar(&named, "workspace", "", "the workspace's `DIR` (default: as for a command)")
	return a.verb(verb, func(daemon client.Client, _ api.Ref) error {
		here, err := shell.Surroundings(daemon)
		if err != nil {
			return err
		}
		g := granting{here: here, profiles: daemon.Home.Profiles(), args: verb.Flags().Args()}
		var unsuitable string
		if g.workspace, unsuitable, err = shell.ChooseWorkspace(here, named); err != nil {
			return err
		}
		if all, _ := verb.Flags().GetBool("all"); g.workspace == "" && !all && (verb.Name() == "allow" || here.Dir != shell.Home()) {
			return misused(verb, "grants belong to a workspace, and %s %s; change to a project, or name one with --workspace", here.Dir, unsuitable)
		}
		return run(daemon, g)
	})
}

func kindAndValues(verb *cobra.Command, args []string) error {
	if len(args) > 0 && namesKey(args[0]) {
		return nil
	}
	if len(args) == 0 || !slices.Contains(slices.Collect(maps.Keys(grantKinds)), api.GrantKind(args[0])) || verb.Name() == "allow" && slices.Contains([]api.GrantKind{api.GrantOnce, api.GrantAlways}, api.GrantKind(args[0])) {
		return misused(verb, "%s takes port, socket, database, key, env, path, domain, address, github, ssh, signing, docker, gpu, device, browser, command or directory", verb.Name())
	}
	return nil
}

func (a *app) allowCommand() *cobra.Command {
	var read, write bool
	allow := &cobra.Command{
		Use: "allow KIND [VALUE...]", Short: "Let this workspace's commands reach something more", Args: kindAndValues,
		Long: `Let this workspace's commands reach something more, from now on.

  port 5432              a TCP port on the host's loopback
  socket PATH            a unix socket of the host's
  database URL           a PostgreSQL database, with undo: postgres://USER@HOST:PORT/NAME
  key NAME --host HOST   the key in the variable NAME, which commands can send to HOST and never see
  key PRESET             the same for github, npm, openai or anthropic, which need no --host
  env NAME               reading a variable that looks like a secret; * stands for any text
  path PATH              reading it if it is hidden, and otherwise writing, with undo
  domain example.com     under an allowlist, or at a private address; also *.example.com
  address 10.0.0.5:80    a private address, with or without a port, or a range
  github [HOST]          as key github: your token, unseen, for gh and for git over HTTPS
  ssh [HOST]             git's fetch and push with your SSH keys; by default the remotes' hosts
  signing                signing commits and tags with your key
  docker [SOCKET]        Docker or Podman, and its containers' ports; this is the power of root
  gpu                    the machine's GPUs, for CUDA, ROCm, Vulkan and video coding
  device /dev/kvm        a device, or all in a directory such as /dev/snd
  browser RUN            the browser's tools of level 2, for that run
  command 'rm -r out/{x}'  policy lets such commands pass; {x} stands for a plain name
  directory DIR          policy lets changes there pass, for --for; a diff report comes at the end

The last two do not hold in prod.`,
	}
	allow.Flags().BoolVar(&read, "read", false, "for a path: only show it")
	allow.Flags().BoolVar(&write, "write", false, "for a path: make it writable even if it is hidden, and create it if it is missing")
	var database databaseFlags
	database.addTo(allow)
	var key keyFlags
	allow.Flags().StringArrayVar(&key.hosts, "host", nil, "for a key: the `HOST`[:PORT] that gets it, by HTTPS, or localhost:PORT by HTTP; can be repeated")
	allow.Flags().StringVar(&key.from, "from", "", "for a key: the `COMMAND` that prints it, which runs outside the sandbox; for a directory on another machine: the URL of the team's record")
	a.takeKey(allow)
	const longest = 24 * time.Hour
	length := allow.Flags().Duration("for", time.Hour, "for a directory: how long, up to 24h")
	a.grantVerb(allow, func(daemon client.Client, g granting) error {
		switch kind := api.GrantKind(g.args[0]); {
		case allow.Flags().Changed("for") && kind != api.GrantDirectory, *length <= 0, *length > longest:
			return misused(allow, "only a directory takes --for, and for up to 24h")
		case kind == api.GrantCommand && len(g.args) > 2:
			return misused(allow, "put the whole command in quotes")
		}
		if read && write || (read || write) && api.GrantKind(g.args[0]) != api.GrantPath {
			return misused(allow, "only a path takes --read or --write, and only one of them")
		}
		if err := cmp.Or(database.check(allow, api.GrantKind(g.args[0])), key.check(allow, g.args[0])); err != nil {
			return err
		}
		if namesKey(g.args[0]) {
			return a.allowKeys(daemon, g, key)
		} else if api.GrantKind(g.args[0]) == api.GrantDatabase {
			return a.allowDatabase(daemon, g, database)
		}
		granted, err := g.parse(true)
		for i := 0; i < len(granted) && err == nil; i++ {
			if wanted := granted[i]; write { // Checking this grant makes its directory.
				wanted.Writable = true
				if err := checkCeiling(wanted); err != nil {
					return err
				}
			}
			if err = g.check(&granted[i], read, write); granted[i].Kind == api.GrantDirectory {
				granted[i].Since, granted[i].Expires = time.Now(), time.Now().Add(*length)
			}
		}
		if err != nil {
			return api.Fail(api.Misused, "%v", err)
		}
		if _, err := a.askAllow(daemon, granted); err != nil {
			return err
		}
		user := hint.User{Home: g.here.Home, SearchPath: g.here.Path}
		for _, grant := range granted {
			if warning := user.WayOut(grant); warning != "" {
				shell.Say(fmt.Sprintf("this grant is %s; `%s` takes it back", warning, revoking(grant)))
			} else if command := hint.DatabaseGrant(grant); command != "" {
				shell.Say("this grant puts no database in history; for PostgreSQL, `" + command + "` does")
			}
		}
		return a.confirm("Allowed %s in %s.\n", granted)
	})
	return a.orDelegateFrom(allow, &key.from, length)
}

// revoking returns the command line that takes a grant back.
func revoking(grant api.Grant) string {
	words := []string{"clawrun", "revoke", string(grant.Kind)}
	if grant.Value != "" {
		words = append(words, grant.Value)
	}
	return display.CommandLine(words)
}

func (a *app) revokeCommand() *cobra.Command {
	revoke := &cobra.Command{Use: "revoke KIND [VALUE...]", Short: "Take back a grant, or all of one kind", Args: kindAndValues}
	var key keyFlags
	revoke.Flags().StringArrayVar(&key.hosts, "host", nil, "for a key: take it back only for this `HOST`; can be repeated")
	return a.grantVerb(revoke, func(daemon client.Client, g granting) error {
		if key.hosts != nil && !namesKey(g.args[0]) {
			return misused(revoke, "only a key takes --host")
		}
		named, err := a.namedGrants(daemon, g, key)
		if err != nil {
			return err
		}
		var removed []api.Grant
		for _, grant := range named {
			reply, err := a.ask(daemon, api.Request{Revoke: &grant})
			if err != nil {
				return err
			}
			removed = append(removed, reply.Grants...)
		}
		if len(removed) == 0 {
			return api.Fail(api.Misused, "%s has no grant %s; `clawrun grants` lists them", cmp.Or(g.workspace, "home"), display.CommandLine(g.args))
		}
		return a.confirm("Revoked %s in %s.\n", removed)
	})
}

// namedGrants returns what the arguments of revoke stand for.
func (a *app) namedGrants(daemon client.Client, g granting, key keyFlags) ([]api.Grant, error) {
	if api.GrantKind(g.args[0]) == api.GrantDatabase && len(g.args) > 1 {
		return a.namedDatabases(daemon, g)
	}
	parse := g.parse
	if namesKey(g.args[0]) {
		parse = func(withDefaults bool) ([]api.Grant, error) { return g.parseKeys(key, withDefaults) }
	}
	named, err := parse(false)
	if err != nil {
		return nil, api.Fail(api.Misused, "%v", err)
	}
	// A writable path is stored with its symlinks resolved.
	for _, grant := range named {
		if grant.Kind == api.GrantPath && grant.Value != "" {
			grant.Value = safefs.Resolve(grant.Value, safefs.FileType).Path
			named = append(named, grant)
		}
	}
	return named, nil
}

func (a *app) confirm(format string, changed []api.Grant) error {
	if a.json {
		return a.printJSON(changed)
	}
	for _, grant := range changed {
		fmt.Fprintf(a.out, format, describeGrant(grant), display.Harmless(cmp.Or(grant.Workspace, "home")))
	}
	return nil
}

func describeGrant(grant api.Grant) string {
	text := strings.TrimSpace(string(grant.Kind)+" "+display.Harmless(grant.Value)) + describeDatabase(grant) + describeKey(grant)
	if grant.Kind == api.GrantPath && grant.Writable {
		text += " (to write)"
	} else if grant.Kind == api.GrantPath {
		text += " (to read)"
	}
	if grant.About != "" {
		text += " (" + display.Harmless(shorten(grant.About)) + ")"
	}
	if !grant.Expires.IsZero() {
		text += ", until " + grant.Expires.Local().Format(time.DateTime)
	}
	if grant.Proof != "" {
		text += ", with your " + string(grant.Proof)
	}
	if grant.Uses > 0 {
		text += ", used " + count(grant.Uses, "time")
	}
	if grant.Forbidden != "" {
		text += "; it does not count, since " + display.Harmless(grant.Forbidden)
	}
	return text
}

func (a *app) grantsCommand() *cobra.Command {
	var all bool
	list := &cobra.Command{Use: "grants", Short: "List what this workspace has been allowed"}
	list.Flags().BoolVar(&all, "all", false, "list those of every workspace")
	onlyPrompts := list.Flags().Bool("prompts", false, "only count the questions that policy has had for you")
	return a.grantVerb(list, func(daemon client.Client, g granting) error {
		reply, err := a.ask(daemon, api.Request{Grants: true})
		if err != nil {
			return err
		}
		listed := slices.DeleteFunc(append([]api.Grant{}, reply.Grants...), func(grant api.Grant) bool { return !all && grant.Workspace != g.workspace })
		markForbidden(listed)
		var asked api.Prompts
		for workspace, more := range reply.Prompts {
			if all || workspace == g.workspace {
				asked = api.Prompts{Waiting: asked.Waiting + more.Waiting, Approved: asked.Approved + more.Approved, Refused: asked.Refused + more.Refused, Spared: asked.Spared + more.Spared}
			}
		}
		switch {
		case *onlyPrompts && a.json:
			return a.printJSON(asked)
		case a.json:
			return a.printJSON(listed)
		case *onlyPrompts:
			listed = nil
		}
		table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
		for _, grant := range listed {
			if all {
				fmt.Fprint(table, display.Harmless(cmp.Or(grant.Workspace, "home")), "\t")
			}
			fmt.Fprintln(table, describeGrant(grant))
		}
		if *onlyPrompts || asked != (api.Prompts{}) {
			fmt.Fprintf(table, "Prompts: %d approved, %d refused, %d waiting, and %d spared.\n", asked.Approved, asked.Refused, asked.Waiting, asked.Spared)
		}
		return table.Flush()
	})
}

// parse returns the grants that the arguments name. Without a value, a kind
// stands for its defaults, or else for all of that kind.
func (g granting) parse(withDefaults bool) ([]api.Grant, error) {
	kind, values := api.GrantKind(g.args[0]), g.args[1:]
	if len(values) == 0 && withDefaults && kind == api.GrantDocker {
		engine, err := usersEngine()
		if err != nil {
			return nil, err
		}
		values = []string{engine}
	}
	if len(values) == 0 && withDefaults && !slices.Contains(withoutValue, kind) {
		if values = g.defaults(kind); len(values) == 0 {
			return nil, fmt.Errorf("allow %s needs a value; see `clawrun allow --help`", kind)
		}
	}
	if len(values) == 0 {
		return []api.Grant{{Workspace: g.workspace, Kind: kind}}, nil
	}
	var parsed []api.Grant
	for _, written := range values {
		value, err := grantKinds[kind](g, written)
		if err == nil && !utf8.ValidString(g.workspace+value) {
			err = errNotText
		}
		if err != nil {
			return nil, fmt.Errorf("%q %w", written, err)
		}
		parsed = append(parsed, api.Grant{Workspace: g.workspace, Kind: kind, Value: value})
	}
	return parsed, nil
}
