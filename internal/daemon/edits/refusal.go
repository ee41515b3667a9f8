package edits

import (
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/operation"
	"clawrun/internal/daemon/tmpsync"
	"clawrun/internal/policy/bounds"
	"clawrun/internal/policy/hint"
)

// whyNot returns why a file tool may not use a resolved path, with the remedy, or "" if it may.
func whyNot(c *operation.Confinement, step api.EditStep, name string) string {
	view, word := c.Obstacles(), display.Word(name)
	user := hint.User{Home: view.Home, SearchPath: c.Plan.Sandbox.SearchPath, Bounds: view.Bounds}
	inRoots, withheld := safefs.WithinAny(name, view.Roots), withheldBelow(view, step, name)
	orHold := ""
	if how := c.HowToHold(name); how != "" && !step.OnlyReads() {
		orHold = how + "; otherwise, "
	}
	secrets := c.EnvSecrets(name)
	switch {
	case safefs.WithinAny(name, view.Sealed):
		return word + " is clawrun's own state; `clawrun log` and `clawrun show` read it"
	case safefs.MatchesAbove(c.Memory(), name) && !bounds.Withholds(view.Bounds, name):
		return ""
	case view.Hides(name):
		return word + " is hidden, as it may hold secrets; " + user.Offer(api.Grant{Kind: api.GrantPath, Value: name})
	case slices.Contains(view.Redacted, name):
		return word + " may hold credentials; " + orHold + "a shell command can read it without them"
	case slices.Contains(secrets, name) && step != api.EditLists:
		return word + " holds secrets; read or edit it with a shell command, which sees placeholders for them and keeps the real values"
	case len(secrets) > 0 && step == api.EditSearches:
		return fmt.Sprintf("%s holds %s, which has secrets; name a directory without it, or search with a shell command, which sees placeholders for them", word, display.Word(secrets[0]))
	case !inRoots && safefs.WithinAny(name, []string{"/proc", "/run"}) && !safefs.WithinAny(name, view.Shown):
		return word + " belongs to the host's processes; a shell command can read the sandbox's own"
	case withheld != "":
		return fmt.Sprintf("%s holds %s, which is out of a command's sight; name a directory without it, or search with a shell command", word, display.Word(withheld))
	case step.OnlyReads(), !inRoots && c.Tmp().Writable(name):
		return ""
	case len(view.Roots) == 0:
		return "the agent was started in no workspace; " + orHold + "the user can start it in a project"
	case !inRoots && c.Tmp().Covers(name) && !tmpsync.IsShared(path.Dir(name)):
		return word + " is not a file that is copied to commands, as no dot-file, link or other user's file is; choose another name"
	case !inRoots:
		return word + " is outside the workspace; " + orHold + user.OfferWriting(path.Dir(name), "--write")
	}
	if what := c.NewGuard().Edit(name); what != "" {
		return fmt.Sprintf("%s is %s, and would take effect outside the sandbox; make that change with a shell command, which is then held for the user to approve", word, what)
	}
	return ""
}

// withheldBelow returns a hidden path that a tool would reveal by walking a tree, or "". A listing may show a hidden file's name.
func withheldBelow(view *api.Obstacles, step api.EditStep, dir string) string {
	if step != api.EditLists && step != api.EditSearches {
		return ""
	}
	hidden := slices.DeleteFunc(slices.Clone(view.Hidden), func(name string) bool { return !view.Hides(name) })
	for _, name := range slices.Concat(hidden, view.Redacted, view.Sealed, []string{"/proc"}) {
		if !safefs.Within(name, dir) {
			continue
		}
		if kind := safefs.FileType(name); kind == unix.S_IFDIR || kind != 0 && step == api.EditSearches {
			return name
		}
	}
	return ""
}
