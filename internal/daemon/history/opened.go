package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/workspace"
	"clawrun/internal/daemon/installs"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/hint"
	"clawrun/internal/policy/outside"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// mostOpened limits the directories that one approval opens, since each costs every command an overlay.
const mostOpened = 8

// opening is what the approval of changes outside the workspace can make writable.
type opening struct {
	op       snapshot.Operation
	user     hint.User
	changes  []outside.Change
	projects []string
	caches   []string
}

// planOpening looks at home as it is before the operation is applied.
func (a asker) planOpening(op snapshot.Operation, request *api.Approve) opening {
	if installs.IsHold(op) { // A new ~/go is no project, and what is installed there runs outside the sandbox.
		return opening{}
	}
	o := opening{op: op, user: hint.User{Home: safefs.Resolve(request.Home, safefs.FileType).Path, SearchPath: request.SearchPath}}
	if len(op.Roots) == 0 || op.Permit != "" || request.Home == "" {
		return o
	}
	changes, err := a.Store.Changes(op.ID)
	if err != nil {
		return o // The approval itself reports that.
	}
	writable := a.Grants.Opened(op.Workspace)
	if plan, err := a.Commands.Planner.Profile(&api.Run{Profile: op.Profile, Profiles: request.Profiles, Workspace: op.Workspace}); err == nil {
		places := profiles.Places{Home: request.Home, Workspace: op.Workspace, Getenv: func(string) string { return "" }}
		writable = append(writable, places.Expand(plan.Filesystem.Writable)...)
		for _, cache := range places.Expand(slices.Concat(plan.Filesystem.Caches, plan.Filesystem.Prefixes)) {
			o.caches = append(o.caches, outside.Resolve(cache))
		}
	}
	for _, grant := range a.Grants.Of(op.Workspace) {
		if grant.Writable {
			writable = append(writable, grant.Value)
		}
	}
	if gitDir := workspace.LinkedGitDir(op.Workspace); gitDir != "" {
		writable = append(writable, gitDir)
	}
	o.changes = slices.DeleteFunc(outside.ChangesIn(o.user.Home, changes.Effects()), func(change outside.Change) bool { return safefs.WithinAny(change.Path, writable) })
	o.projects = outside.Projects(o.changes, o.user.Home, op.Workspace)
	return o
}

// whyNot says why a directory is never opened, or returns "".
func (o opening) whyNot(dir string) string {
	home := o.user.Home
	switch {
	case strings.Contains(dir[len(home):], "/."):
		return "is a dot-path"
	case dir == home+"/bin" || o.user.WayOut(api.Grant{Kind: api.GrantPath, Value: dir, Writable: true}) != "": // A login puts ~/bin on PATH once it exists.
		return "would be a way out of the sandbox"
	case o.op.Workspace != "" && safefs.Within(o.op.Workspace, dir):
		return "holds the workspace"
	case slices.ContainsFunc(o.caches, func(cache string) bool { return safefs.Within(cache, dir) }): // Installs there would need no approval.
		return "holds a cache or installed programs"
	case !utf8.ValidString(o.op.Workspace+dir) || strings.Contains(dir, "*"):
		return "has a name that a grant cannot hold"
	case hasMountBelow(dir):
		return "has a mount below it"
	}
	return ""
}

// open grants the new projects for good and, if always is set, the directories of the other changes for that long.
func (a asker) open(o opening, always time.Duration, reply *api.Reply) {
	var opened []api.Grant
	var refused []string
	add := func(dir string, expires time.Time) {
		if why := o.whyNot(dir); why != "" {
			refused = append(refused, display.InHome(dir, o.user.Home)+" "+why)
		} else if len(opened) == mostOpened {
			refused = append(refused, fmt.Sprintf("%s is beyond the %d directories that one approval opens", display.InHome(dir, o.user.Home), mostOpened))
		} else {
			opened = append(opened, api.Grant{
				Workspace: o.op.Workspace, Kind: api.GrantPath, Value: dir, Writable: true, OpenedBy: o.op.ID, About: report.CommandOf(o.op), Since: time.Now(), Expires: expires,
			})
		}
	}
	projects := slices.DeleteFunc(o.projects, func(dir string) bool { return safefs.FileType(dir) != unix.S_IFDIR })
	for _, dir := range projects {
		add(dir, time.Time{})
	}
	if always > 0 {
		dirs, left := outside.Narrowest(slices.DeleteFunc(o.changes, func(change outside.Change) bool { return safefs.WithinAny(change.Path, projects) }), o.user.Home)
		for _, dir := range dirs {
			add(dir, time.Now().Add(always))
		}
		if len(left) > 0 {
			refused = append(refused, "only home itself holds "+display.InHome(left[0], o.user.Home))
		}
		if len(refused) > 0 {
			what := map[bool]string{true: "nothing was", false: "not all was"}[len(opened) == 0]
			reply.Notes = append(reply.Notes, what+" remembered, so such a change will ask again: "+strings.Join(refused[:min(len(refused), mostNamed)], ", and "))
		}
	}
	if len(opened) == 0 {
		return
	} else if err := a.Grants.Add(opened); err != nil {
		reply.Notes = append(reply.Notes, err.Error())
		return
	}
	reply.Grants = append(reply.Grants, opened...)
}

// reviewOpened closes what the approvals of operations that are now rolled back had opened, and opens again what a rollback has brought back.
func (r *reversal) reviewOpened() {
	var paths []string
	changed, err := r.Grants.Review(func(grant api.Grant) grants.Standing {
		op, err := r.Store.Find(grant.OpenedBy)
		switch {
		case errors.Is(err, snapshot.ErrExpired) && grant.Closed:
			return grants.Gone
		case op.RevertedBy != "", safefs.FileType(grant.Value) != unix.S_IFDIR:
			return grants.Closed
		case !grant.Closed && !grants.IsReplaced(grant):
			return grants.Unchanged
		}
		if paths == nil {
			for effect := range r.plan.Changes.Outline() {
				paths = append(paths, r.absolute(effect.Path), r.absolute(cmp.Or(effect.From, effect.Path)))
			}
		}
		if slices.ContainsFunc(paths, func(name string) bool { return safefs.Within(name, grant.Value) }) {
			return grants.Active
		}
		return grants.Closed
	})
	if err != nil {
		r.notes = append(r.notes, err.Error())
		return
	}
	for _, grant := range changed {
		if op, _ := r.Store.Find(grant.OpenedBy); grant.Closed && op.RevertedBy != "" {
			r.notes = append(r.notes, "a change in "+display.Word(grant.Value)+" needs approval again")
		}
	}
}

func hasMountBelow(dir string) bool {
	below, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	return slices.ContainsFunc(below, func(mount *mountinfo.Info) bool { return mount.Mountpoint != dir })
}

// elsewhereHint names the newest change to home that a workspace's command made, which undo in home does not choose.
func (a asker) elsewhereHint(home string) []string {
	for op := range a.Store.Notable() {
		if op.Workspace != "" && op.Kind != snapshot.KindRollback && stands(op) && slices.Contains(op.Roots, home) {
			return []string{fmt.Sprintf("the last change to home is %[1]s, of the workspace %[2]s; `rollback %[1]s` takes it back", op.ID, display.InHome(op.Workspace, home))}
		}
	}
	return nil
}
