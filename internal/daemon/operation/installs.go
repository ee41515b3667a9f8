package operation

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/installs"
	"clawrun/internal/daemon/private"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// cacheWatch follows a command's writes to caches and prefixes.
type cacheWatch struct {
	*installs.Watch
	// wroteNearTop is set by a write at a depth at which a cache has its settings.
	wroteNearTop atomic.Bool
	// copied has the time of the last change to each path that takeFromCaches has taken, so that a job's is taken once.
	copied map[string]time.Time
}

// watchInstalls comes just before the command starts. A whole agent's own process installs nothing for the user.
func (c *execution) watchInstalls() {
	if c.agent != nil || c.Request.OwnDir != "" || c.Request.Sealed {
		return
	}
	wanted, home := c.Plan.Profile.Filesystem, c.Plan.Sandbox.Files.Home
	tracker, _ := c.service.installs.LoadOrStore(private.Owner{Workspace: c.Request.Workspace, Profile: c.Plan.Profile.Name, Home: home}, new(installs.Tracker))
	places := profiles.Places{Home: home, Getenv: c.Request.Trusted().Getenv}
	watch := &cacheWatch{Watch: tracker.(*installs.Tracker).Watch(installs.Caches{Layers: c.lease.CacheLayers(), Disposable: wanted.Disposable}, places.Expand(wanted.Installs))}
	c.caches, watch.copied = watch, map[string]time.Time{}
	c.process.WatchOutside(func(absolute string) {
		if layer, found := watch.Holding(absolute); found {
			if watch.Writing(absolute); strings.Count(absolute[len(layer.Root):], "/") <= 2 && !strings.Contains(layer.Root, "/.cache") {
				watch.wroteNearTop.Store(true)
			}
		}
	})
}

// settleInstalls makes what the command has installed a held operation of its own, and says so.
func (c *execution) settleInstalls(at checkpoint) {
	if c.caches == nil || at.exitCode == nil && !at.last {
		return
	}
	found := c.caches.Take()
	if found.Empty() {
		return
	}
	if s, is := c.mode.(*staged); is {
		moved := s.movedIntoCaches()
		found.Changed = slices.DeleteFunc(found.Changed, func(install string) bool { return slices.Contains(moved, install) })
	}
	var err error
	switch profile := c.Plan.Profile; {
	case c.Request.DryRun:
		c.tellUnheld(found.Changed, "a dry run holds nothing; run it without --dry-run to get a change that the user can approve")
	case profile.Filesystem.Outside != profiles.Hold:
		c.tellUnheld(found.Changed, `filesystem.outside is "read-only" here; run it where that is "hold", as under --profile default, to get a change that the user can approve`)
	case profile.Policy.Unattended:
		c.tellUnheld(found.Changed, "this profile has nobody to approve it")
	default:
		err = c.holdInstalls(found, at)
	}
	if err != nil {
		c.tellUnheld(found.Changed, fmt.Sprintf("it could not be held (%v); run the command again", err))
	}
}

func (c *execution) tellUnheld(changed []string, why string) {
	if len(changed) > 0 {
		c.notices.tell(fmt.Sprintf("later commands see the install at %s, but the user does not have it, since %s", c.nameInstalls(changed), why))
	}
}

func (c *execution) nameInstalls(paths []string) string {
	const most = 2
	// A program says more than its package, and that more than a tool's list of what it has installed.
	rank := func(name string) int {
		if strings.HasPrefix(path.Base(name), ".") {
			return 2
		} else if path.Base(path.Dir(name)) != "bin" {
			return 1
		}
		return 0
	}
	var names []string
	for _, name := range slices.SortedStableFunc(slices.Values(paths), func(a, b string) int { return rank(a) - rank(b) })[:min(most, len(paths))] {
		if rest, inHome := strings.CutPrefix(name, c.lease.Home()+"/"); inHome && c.lease.Home() != "" {
			name = "~/" + rest
		}
		names = append(names, strconv.Quote(secret.Mask(name)))
	}
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-most)
	}
	return strings.Join(names, ", ")
}

// outdatedHolds returns the held installs that the command has changed again. It adds their other parts to all,
// since the new hold takes their place.
func (c *execution) outdatedHolds(found installs.Found, all map[string]bool) map[string]snapshot.ChangeSet {
	outdated := map[string]snapshot.ChangeSet{}
	for op, changes := range c.judge.holdsHere(func(op snapshot.Operation) bool { return installs.IsHold(op) && op.Profile == c.Plan.Profile.Name }) {
		parts, again := map[string]bool{}, false
		for effect := range changes.Effects() {
			for _, name := range []string{effect.Path, effect.From} {
				if install := c.caches.InstallOf(name); install != "" {
					parts[install] = true
				}
			}
			again = again || effect.Kind == snapshot.Added && c.caches.Withdrew(found, effect.Path, op.Started)
		}
		if again || slices.ContainsFunc(found.Changed, func(install string) bool { return parts[install] }) {
			maps.Copy(all, parts)
			outdated[op.ID] = changes
		}
	}
	return outdated
}

func (c *execution) holdInstalls(found installs.Found, at checkpoint) error {
	all := map[string]bool{}
	for _, install := range found.Changed {
		all[install] = true
	}
	outdated := c.outdatedHolds(found, all)
	if len(all) == 0 {
		return nil
	}
	scratch, err := os.MkdirTemp(c.service.Private.Scratch(), "")
	if err != nil {
		return err
	}
	defer func() { _ = safefs.RemoveTree(scratch) }() // The next daemon removes what is left.
	stage, err := c.stageInstalls(slices.Sorted(maps.Keys(all)), scratch)
	if err != nil {
		return err
	}
	var changes snapshot.ChangeSet
	if err = stage.Collect(at.argv, at.exitCode); !failsOutright(err) {
		changes, err = stage.Save()
	}
	if err != nil {
		stage.Withdraw()
		return err
	}
	changed, removes := c.installsIn(changes)
	id, what := stage.ID(), c.nameInstalls(changed)
	same := slices.DeleteFunc(slices.Collect(maps.Keys(outdated)), func(id string) bool { return !sameEffects(outdated[id].Effects(), changes.Effects()) })
	switch {
	case len(changed) == 0:
		stage.Withdraw()
		c.dropHolds(outdated, "a later command undid it", "dropped %s, since this command has undone that install")
		return nil
	case len(same) > 0:
		stage.Withdraw()
		id = same[0]
		delete(outdated, id)
	default:
		if _, err := stage.Hold(installs.Reason(what)); err != nil {
			stage.Withdraw()
			return err
		}
	}
	note := "held the install of %[2]s as %[1]s%[3]s; later commands can use it, but the user does not have it until they approve it: they can see "
	if removes {
		note = "held the removal of %[2]s as %[1]s%[3]s; it is gone for later commands, but the user has it until they approve that: they can see "
	}
	instead := ""
	if len(outdated) > 0 {
		instead = ", in place of " + strings.Join(slices.Sorted(maps.Keys(outdated)), ", ")
	}
	c.notices.noteHold(id)
	c.notices.tell(fmt.Sprintf(note+howToDecide, id, what, instead))
	c.dropHolds(outdated, outdatedBy(id), "")
	return nil
}

// installsIn returns the installs of which more than times would change, and whether all that changes is that they go.
func (c *execution) installsIn(changes snapshot.ChangeSet) (changed []string, removes bool) {
	seen, removed, added := map[string]bool{}, false, false
	for effect := range changes.Effects() {
		if install := c.caches.InstallOf(effect.Path); install != "" && (!sameVersion(effect.Before, effect.After) || effect.From != "") {
			seen[install] = true
			removed = removed || effect.Kind == snapshot.Deleted
			// A tool's list of what it has installed changes along with a removal.
			added = added || effect.Kind != snapshot.Deleted && !strings.HasPrefix(path.Base(effect.Path), ".")
		}
	}
	return slices.Sorted(maps.Keys(seen)), removed && !added
}

func (c *execution) dropHolds(holds map[string]snapshot.ChangeSet, reason, note string) {
	for id := range holds {
		if _, err := c.service.Store.Supersede(id, reason); err != nil && !errors.Is(err, snapshot.ErrNotHeld) {
			c.notices.tell(fmt.Sprintf("%[1]s is out of date but still held (%[2]v); `clawrun reject %[1]s` drops it", id, err))
		} else if err == nil && note != "" {
			c.notices.tell(fmt.Sprintf(note, id))
		}
	}
}

// stageInstalls copies installs into uppers below scratch, and returns the stage that reads those.
func (c *execution) stageInstalls(paths []string, scratch string) (*snapshot.Stage, error) {
	hidden, redacted := c.lease.Withheld()
	var uppers []snapshot.Outside
	for _, install := range paths {
		root := c.caches.RootFor(install, c.lease.Home())
		at := slices.IndexFunc(uppers, func(o snapshot.Outside) bool { return o.Root == root })
		if at < 0 {
			at, uppers = len(uppers), append(uppers, snapshot.Outside{Root: root, Upper: path.Join(scratch, strconv.Itoa(len(uppers))), Imitated: []string{"."}})
			for _, name := range slices.Concat(hidden, redacted) {
				if rest, inside := strings.CutPrefix(name, root+"/"); inside {
					uppers[at].Hidden = append(uppers[at].Hidden, rest)
				}
			}
			if err := installs.MakeUpper(uppers[at].Upper, root); err != nil {
				return nil, err
			}
		}
		if err := c.caches.Copy(install, root, uppers[at].Upper); err != nil {
			return nil, err
		}
	}
	op := c.operation(snapshot.ModeStaged)
	op.ID, op.SplitFrom, op.Verdict = api.NewID(), op.ID, snapshot.Verdict{}
	return c.service.Store.Propose(op, uppers)
}
