package operation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/blocked"
	"clawrun/internal/policy/secret"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// databaseGate stands between a command and the granted databases.
type databaseGate struct {
	databases.Session
	mu sync.Mutex
	// permitted means that the user has let the command reach databases that could not be restored.
	permitted bool
	// refusal is why a connection was kept from one, and killed means that the command was ended for it.
	refusal *api.Failure
	killed  bool
	// hold is what the killed command's operation is to wait as, unless it repeats a hold.
	hold *snapshot.Operation
}

func (c *execution) openGate() {
	c.gate.Service, c.gate.Serves, c.gate.Flush = c.service.Databases, c.job.serves.Load, c.job.flush
	c.gate.Describe = func() (databases.Command, api.Login, []string) {
		op := c.Operation("")
		command := databases.Command{ID: op.ID, Workspace: op.Workspace, Dir: op.Dir, Argv: op.Argv, Line: secret.Mask(c.line), Run: op.Run}
		return command, c.Login(), c.Plan.Sandbox.Files.Roots
	}
}

// Login returns where the user who started the command has their credentials for databases.
func (c *Confinement) Login() api.Login { return api.LoginIn(c.Request.Trusted().Env) }

// connecting lets a connection to a database's server go on once each of its granted databases has a pre-image, or has been approved without.
// The connection may be encrypted, so it counts for all of them.
func (c *execution) connecting(address string) (traffic func(reach.Traffic), _ error) {
	var watchers []func(reach.Traffic)
	var inHistory, approved []string
	for _, grant := range access.GatedDatabases(c.service.Grants.All(), c.Request.Workspace) {
		if !dburl.Of(grant.Value).IsAt(address) {
			continue
		}
		watcher, err := c.connectTo(grant)
		if err != nil {
			return nil, err
		}
		if watcher != nil {
			watchers, inHistory = append(watchers, watcher), append(inHistory, grant.Value)
		} else {
			approved = append(approved, grant.Value)
		}
	}
	c.contacts.noteDatabases(address, inHistory, approved)
	return func(event reach.Traffic) {
		for _, watcher := range watchers {
			watcher(event)
		}
	}, nil
}

func (c *execution) connectTo(grant api.Grant) (traffic func(reach.Traffic), _ error) {
	url, err := dburl.Of(grant.Value), databases.ErrProduction
	if !c.service.Databases.InProduction(url) { // It may have become so since the command's first connection.
		traffic, err = c.gate.Connect(grant)
	}
	reason := fmt.Sprintf("connects to the database %s, of which clawrun can make no pre-image: %v", url.Name, err)
	switch tooLarge, isTooLarge := errors.AsType[*databases.TooLargeError](err); {
	case err == nil:
		return traffic, nil
	case errors.Is(err, databases.ErrProduction):
		reason = "connects to the production database " + url.Name + ", where nothing can be undone"
	case errors.Is(err, databases.ErrUnreachable):
		c.notices.tellOnce(fmt.Sprintf("refused a connection to %s, since clawrun could not reach the database %s itself (%v)", url.Address(), url.Name, err))
		return nil, syscall.ECONNREFUSED
	case isTooLarge:
		reason = fmt.Sprintf("connects to the database %s, which is not in history, since %v; --max-size of `clawrun allow database` raises that", url.Name, tooLarge)
	case errors.Is(err, databases.ErrLogin):
		reason += "; the user can check the role in the grant, and put its password in ~/.pgpass"
	}
	return nil, c.holdConnection(reason)
}

// holdConnection refuses a connection that could not be undone, unless the user has approved it. A staged command ends there.
func (c *execution) holdConnection(reason string) error {
	g, line := &c.gate, c.judge.current
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.permitted {
		return nil
	} else if c.Request.DryRun {
		g.refusal = api.Fail(api.Denied, "ended the dry run, since it %s; leave --dry-run out, and the user is asked", reason)
		return c.refuseConnection()
	}
	f, verdict := line.DecideConnection(reason)
	if !approval.Holds(verdict) {
		g.permitted = true
		return nil
	}
	held := c.operation("")
	held.ID, held.Verdict, held.Reason, held.Permit = api.NewID(), verdict, secret.Mask(f.String()), blocked.Permit(line.ConnectionPermit())
	if c.endsAtRefusal() && c.service.waitingFor(held) == "" { // The command's own operation becomes the hold.
		g.hold, g.refusal = &held, line.HeldFailure(c.Request.ID, "let it send nothing there", f, verdict)
		return c.refuseConnection()
	}
	id, err := c.service.HoldUnrun(held, line.ConnectionPermit(), held.Reason)
	if err != nil {
		g.refusal = api.AsFailure(err)
		return c.refuseConnection()
	}
	c.notices.noteHold(id)
	if g.refusal == nil || id == held.ID {
		g.refusal = line.HeldFailure(id, "let it send nothing there", f, verdict)
		if id != held.ID {
			g.refusal.Notice = nil // The user has been told of the hold that this repeats.
		}
	}
	return c.refuseConnection()
}

func (c *execution) endsAtRefusal() bool {
	return c.Staged && !c.job.serves.Load() && !c.job.prompts.Load()
}

// endKilled ends a command that was killed at a connection. None of its writes is applied, since it is to run again from its start.
func (s *staged) endKilled() (err error) {
	var written snapshot.Operation
	if hold := s.gate.hold; hold != nil {
		written, err = s.stage.HoldToRunAgain(hold.Permit, hold.Reason, hold.Verdict)
	} else if _, err = s.stage.Save(); err == nil {
		written, err = s.stage.Discard("it was ended at a connection that must wait for approval")
	}
	if err != nil {
		return giveUp(s.stage, err)
	} else if written.Wrote {
		s.notices.tell("none of what the command had written until then was applied; `clawrun diff " + written.ID + "` shows it")
	}
	return s.gate.refusal
}

func (c *execution) refuseConnection() error {
	switch g := &c.gate; {
	case g.hold == nil && (c.job.serves.Load() || c.job.prompts.Load()):
		c.notices.tellOnce(g.refusal.Message)
		if g.refusal.Notice != nil {
			_ = c.caller.Send(api.Reply{Notice: g.refusal.Notice}) // A background job has no client to send to.
		}
		g.refusal = nil
	case c.Staged:
		g.killed = true
		c.process.Signal(syscall.SIGKILL)
		select { // The signal goes through init, and until it arrives the command would act on the error.
		case <-c.job.ended:
		case <-time.After(time.Second):
		}
	}
	return syscall.EACCES
}

// outcome returns the refusal that is to be the command's error, or nil.
func (g *databaseGate) outcome() (refusal *api.Failure, killed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.refusal, g.killed
}

// collectDatabases comes before a checkpoint locks any root. Call the result after the checkpoint.
func (c *execution) collectDatabases(at checkpoint) (done func()) {
	if at.argv != nil || c.agent != nil { // An approval is for one line of a shell, or one step of an agent.
		c.gate.mu.Lock()
		c.gate.permitted = false
		c.gate.mu.Unlock()
	}
	if at.last {
		c.notices.tell(c.gate.AwaitAnswers()...)
	}
	collected := c.gate.Collect()
	if collected == nil {
		return func() {}
	}
	for _, problem := range collected.Problems {
		c.notices.tellOnce(problem)
	}
	c.judge.servers, c.judge.serving = collected, !at.last && at.argv == nil && at.exitCode == nil || at.last && c.notices.isDetached()
	c.contacts.noteCompared(collected.Changes)
	c.mode.addDatabases(collected.Changes, collected, collected.Recorded)
	return func() {
		if s, is := c.mode.(*staged); is {
			c.notices.attempt(s.tellOfDatabases)
		}
		c.mode.addDatabases(nil, nil, nil)
		c.judge.servers = nil
		if at.last && collected.Pending() {
			c.notices.tell("the command's changes stay in the database, and become an operation of their own as soon as they can be recorded")
		}
		if collected.Unlock(); at.last {
			c.gate.End(true)
		}
	}
}

func (s *staged) addDatabases(changes []dbimage.Change, servers dbimage.Servers, recorded func()) {
	s.stage.AddDatabases(changes, servers, recorded)
}

func (l *live) addDatabases(changes []dbimage.Change, _ dbimage.Servers, recorded func()) {
	l.recording.AddDatabases(changes, recorded)
}

// tellOfDatabases corrects a message that says that nothing was applied, if a database did not go back.
func (s *staged) tellOfDatabases() {
	if stayed, found := s.stage.Stayed(); found {
		s.notices.tell(fmt.Sprintf("the command's changes to %[1]s stay in the database: %[2]s; tell the user, who can see `clawrun diff %[3]s`, and run `rollback %[3]s`",
			firstObjects(stayed.Databases), stayed.Reason, stayed.ID))
	} else if op, err := s.service.Store.Find(s.stage.ID()); err == nil && op.Unsettled {
		s.notices.tell(fmt.Sprintf("the command's changes to %s are still in the database; %s", firstObjects(op.Databases), report.RemedyFor(snapshot.ErrUnsettled)))
	} else if op.State == snapshot.StateDiscarded && s.Request.DryRun && databases.URLs(op) != nil {
		s.notices.tell(fmt.Sprintf("took back the changes to %s; if someone else made some of them meanwhile, the user gets them back with `clawrun approve %s`", firstObjects(op.Databases), op.ID))
	}
}

func firstObjects(summaries []dbimage.Summary) string {
	const most = 3
	var names []string
	for _, summary := range summaries {
		for _, effect := range summary.Effects {
			names = append(names, effect.Name)
		}
	}
	if len(names) > most {
		names = append(names[:most], "more")
	}
	return strings.Join(names, ", ")
}

// sameInDatabases reports whether two attempts changed the same items from the same state and, unless retried, to the same state.
// A command that is run again may write other times and IDs.
func sameInDatabases(a, b []dbimage.Change, retried bool) bool {
	pairs := func(changes []dbimage.Change) (all []dbimage.Pair) {
		for _, change := range changes {
			all = append(all, change.Pairs...)
		}
		return all
	}
	return slices.EqualFunc(pairs(a), pairs(b), func(a, b dbimage.Pair) bool {
		return a.Either().Key == b.Either().Key && a.Before.Same(b.Before) && (retried || a.After.Same(b.After))
	})
}
