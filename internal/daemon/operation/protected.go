package operation

import (
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/protected"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// protectedChanges is those of an operation's changes that would take effect outside the sandbox.
type protectedChanges struct {
	changes  snapshot.ChangeSet // changes is the whole operation, protected or not.
	findings []protected.Finding
	// refused is a protected path that git was kept from changing, in a live command, while it went on with the rest.
	refused   string
	movesRefs bool
}

// findProtected finds the changes that would take effect outside. It also notes the commits that they bring, which must be durable before they land.
func (j *Judge) findProtected(changes snapshot.ChangeSet, applied bool) (protectedChanges, error) {
	git := j.service.Store.Git(changes, applied)
	defer git.Close()
	provenance, scope := git.Provenance(), j.scope()
	scope.Git, scope.Applied = provenance, applied
	g := protectedChanges{changes: changes, movesRefs: provenance.NoteRefs()}
	g.findings = protected.Review(scope, j.notOverdue(changes.Effects()))
	for _, absolute := range j.refusals.take() {
		if g.refused == "" && provenance.ChecksOut(absolute) {
			g.refused = strings.TrimPrefix(absolute, j.Request.Workspace+"/")
		}
	}
	return g, provenance.Close()
}

// userOwns is the protected.Owner for the workspace as it is.
func (s *Service) userOwns(absolute string, mode uint32, data []byte) bool {
	git := s.Store.Git(snapshot.ChangeSet{}, true)
	defer git.Close()
	provenance := git.Provenance()
	owns := provenance.Owns(absolute, mode, data)
	if err := provenance.Close(); err != nil {
		slog.Warn("could not read whose commits a repository has", "error", err)
	}
	return owns
}

// whole reports whether the entire command must be held, and not only its protected changes.
func (g protectedChanges) whole() bool {
	return g.refused != "" || slices.ContainsFunc(g.findings, func(f protected.Finding) bool { return f.Whole })
}

func (g protectedChanges) paths() (paths []string) {
	for _, finding := range g.findings {
		paths = append(paths, finding.Paths...)
	}
	return paths
}

// name returns the first few findings, and counts the rest.
func (g protectedChanges) name(most int) string {
	var names []string
	for _, finding := range g.findings[:min(most, len(g.findings))] {
		names = append(names, fmt.Sprintf("%q (%s)", finding.Paths[0], secret.Mask(string(finding.What))))
	}
	text := strings.Join(names, ", ")
	if more := len(g.findings) - len(names); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

const howToDecide = "`clawrun diff %[1]s`, then run `clawrun approve %[1]s` or `clawrun reject %[1]s` (or use `clawrun inbox`; `clawrun wait %[1]s` awaits the answer)"

// heldPart describes the held operation that the protected changes become, while the rest is committed.
type heldPart struct {
	snapshot.Operation
	note string
}

func (j *Judge) partFor(g protectedChanges) heldPart {
	what, paths := g.name(1), g.paths()
	part := heldPart{Operation: snapshot.Operation{ID: api.NewID(), State: snapshot.StateHeld, Reason: "the change to " + what + " would take effect outside the sandbox"}}
	if j.Plan.Profile.Policy.Unattended {
		part.State = snapshot.StateDiscarded
		part.note = fmt.Sprintf("left out the change to %s, since it would take effect outside the sandbox and this profile has nobody to ask; "+
			"`clawrun diff %s` shows it, to make outside clawrun", what, part.ID)
		return part
	}
	waiting := part.ID
	if earlier := j.partHeldAlready(effectsAt(g.changes, paths)); earlier != "" {
		part.State, part.Reason, waiting = snapshot.StateDiscarded, sameChangeAs(earlier), earlier
	}
	j.notices.noteHold(waiting)
	part.note = fmt.Sprintf("held the change to %[2]s as %[1]s, since it would take effect outside the sandbox; the user can see "+howToDecide, waiting, what)
	return part
}

// isHeldPart tells a hold of protected changes from a hold for risk, which has a verdict.
func isHeldPart(op snapshot.Operation) bool { return op.SplitFrom != "" && !approval.Holds(op.Verdict) }

// heldWhole describes an operation that is held entirely because some of its changes are protected.
type heldWhole struct {
	snapshot.Operation
	waiting string // waiting is the ID to approve or reject, or "" if there is none.
	why     string
	remedy  string
	notice  *api.Notice
}

func (j *Judge) wholeFor(g protectedChanges, id, command, also string) heldWhole {
	const named = 5
	if g.refused != "" {
		return j.heldFor(g, id, command, fmt.Sprintf("git went on without the change to %q, which a live command may not make", g.refused),
			"run git in a command of its own, with no & and outside an interactive shell; the user can drop this one with `clawrun reject %[1]s`")
	}
	why := "its change to " + g.name(named) + " would take effect outside the sandbox"
	if g.whole() {
		why += ", and the rest is not sound without that"
	}
	return j.heldFor(g, id, command, why+also, "stop and ask the user, and do not look for another way; they can see "+howToDecide)
}

// heldFor describes the hold of a whole operation. In remedy, %[1]s stands for the ID that waits.
func (j *Judge) heldFor(g protectedChanges, id, command, why, remedy string) heldWhole {
	w := heldWhole{Operation: snapshot.Operation{ID: id, State: snapshot.StateHeld}, waiting: id, why: why, remedy: remedy}
	if w.Reason = w.why; j.Plan.Profile.Policy.Unattended {
		w.State, w.waiting = snapshot.StateDiscarded, ""
		return w
	}
	if earlier := j.heldAlready(attempt{effects: g.changes.Effects(), databases: g.changes.Databases(), command: command, reason: w.why}); earlier != "" {
		w.State, w.Reason, w.waiting = snapshot.StateDiscarded, sameCommandAs(earlier), earlier
	} else if g.refused == "" {
		w.notice = &api.Notice{
			Command: j.Plan.Profile.Policy.Notify, ID: id, Workspace: j.Request.Workspace, Untrusted: j.Plan.Sandbox.Files.Roots,
			Text: fmt.Sprintf("Held %[1]s, since %[2]s. See: clawrun diff %[1]s", id, w.why),
		}
	}
	return w
}

func (w heldWhole) failure(outcome string) *api.Failure {
	if w.waiting == "" {
		return api.Fail(api.Denied, "left out %[1]s, and %[2]s, since %[3]s, and this profile has nobody to ask; `clawrun diff %[1]s` shows it, to make outside clawrun", w.ID, outcome, w.why)
	}
	failure := api.Fail(api.Held, "held %s, and %s, since %s; %s", w.waiting, outcome, w.why, fmt.Sprintf(w.remedy, w.waiting)).Waiting(w.waiting)
	failure.Notice = w.notice
	return failure
}

// recallHolds reminds a command that commits or pushes that some protected changes are still held, and so are missing.
func (j *Judge) recallHolds(line *lineCase, g protectedChanges) {
	const most = 3
	publishes := slices.ContainsFunc(line.Reading.Commands, func(argv []string) bool {
		return argv[0] == "git" && (slices.Contains(argv, "commit") || slices.Contains(argv, "push"))
	})
	if !publishes && !g.movesRefs {
		return
	}
	told, justHeld := 0, g.paths()
	// Commands see the held changes to settings and installs, so git has not run without those.
	missed := func(op snapshot.Operation, e snapshot.Effect) bool {
		return !slices.Contains(justHeld, e.Path) && safefs.WithinAny(op.Absolute(e.Path), j.Plan.Sandbox.Files.Roots)
	}
	for op, changes := range j.holdsHere(isHeldPart) {
		has := func(wanted func(snapshot.Effect) bool) bool { return anyEffect(changes.Effects(), wanted) }
		// A live git command that was taken back whole has left nothing behind.
		if has(func(e snapshot.Effect) bool { return inGit(e) && path.Base(e.Path) == "index" }) ||
			!has(func(e snapshot.Effect) bool { return missed(op, e) }) || protected.InPlace(op.Workspace, changes.Effects()) {
			continue
		}
		if told++; told > most {
			j.notices.tell("more changes are held; `clawrun log --held` lists them")
			return
		}
		j.notices.tell(fmt.Sprintf("git ran without %[1]s, which is still held, since %[2]s; tell the user, who can see "+howToDecide, op.ID, op.Reason))
	}
}
