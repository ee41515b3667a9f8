package operation

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"clawrun/internal/daemon/report"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/reviewer"
	"clawrun/internal/policy/runs"
	"clawrun/internal/policy/scripts"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// Judge gathers the facts about one command or edit, has policy decide on them, and words the outcome.
type Judge struct {
	*Confinement
	notices  *notices
	contacts func() []string
	// current is the case of the command or, in a staged interactive shell, of its latest line.
	current *lineCase
	// textVerdict is the verdict on the command's text, from before it ran.
	textVerdict snapshot.Verdict
	deletions   deletions
	// underReview has the IDs of the operations that are being judged, so that they do not count as earlier history.
	underReview sync.Map
	// refusals has the protected paths that a live command was kept from, since its last operation.
	refusals pathSet
	// unnoted is set if a live command may have moved a git ref without the store recording it.
	unnoted atomic.Bool
	// retries is set for a live command, whose later checkpoints take back what is overdue.
	retries bool
	overdue overdue
	// servers is set during a checkpoint of a command that has reached a database, and serving if that is a job's.
	servers dbimage.Servers
	serving bool
	// latest is set for a whole agent, whose run and words change with each of the user's requests.
	latest atomic.Pointer[Confinement]
}

// inRun returns the confinement with the run that is under way.
func (j *Judge) inRun() *Confinement { return cmp.Or(j.latest.Load(), j.Confinement) }

// lineCase is policy's case for one command line, with the memory of its run, which only the daemon adds to.
type lineCase struct {
	*approval.Case
	run *runs.Run
}

// JudgeOfEdit returns the judge for a call of an agent's file tool. It stays usable after Release.
func (c *Confinement) JudgeOfEdit(command string) *Judge {
	leave := func(line string) { c.service.mailbox.leave(c.Request.Workspace, line) }
	j := &Judge{Confinement: c, notices: &notices{detached: true, leave: leave}, contacts: func() []string { return nil }}
	j.current = j.newCase(command, shellparse.Text{})
	c.hidden() // The result is cached now, since computing it needs the lease.
	return j
}

// mostLookedAt bounds how far back in history a judgement looks.
const mostLookedAt = 500

func (j *Judge) newCase(command string, text shellparse.Text) *lineCase {
	reader, view := scripts.Reader{Dir: j.Request.Command.Dir, Env: j.Plan.Command.Env, Locate: j.locate}, j.Plan.Sandbox.Files
	request := j.inRun().Request
	run := j.service.Runs.Of(request.Run, request.Workspace)
	return &lineCase{run: run, Case: approval.New(approval.Facts{
		Request: request, Profile: &j.Plan.Profile, EnforcedBy: j.Plan.EnforcedBy(), Home: view.Home, Roots: view.Roots, Command: command, Reading: reader.Read(text),
		Run: run, Grants: j.service.Grants, Contacts: j.contacts, Messages: j.messages,
		Documents: func() []string { return reader.Documents(j.Request.Workspace) },
		Repeats:   func(within time.Duration) []snapshot.Operation { return j.repeatsOf(secret.Mask(command), within) },
		SecondOpinion: func(words, command string) (bool, error) {
			return reviewer.Approves(context.Background(), j.Plan.Profile.Policy, j.Request.Trusted().Getenv(reviewer.KeyVariable), words, command)
		},
	})}
}

func (j *Judge) repeatsOf(command string, within time.Duration) (ops []snapshot.Operation) {
	looked := 0
	for op := range j.service.Store.Notable() {
		if looked++; looked > mostLookedAt {
			break
		}
		if op.Dir == j.Request.Command.Dir && time.Since(op.Ended) <= within && report.CommandOf(op) == command {
			ops = append(ops, op)
		}
	}
	return ops
}

// earlier yields the changes of the run or, where there is none, of the last hour.
func (j *Judge) earlier() iter.Seq[snapshot.ChangeSet] {
	run, since := j.inRun().Request.Run, time.Now().Add(-24*time.Hour)
	if run == "" {
		since = time.Now().Add(-time.Hour)
	}
	return func(yield func(snapshot.ChangeSet) bool) {
		looked := 0
		for op := range j.service.Store.Notable() {
			if looked++; looked > mostLookedAt || op.State == snapshot.StateCommitted && op.Ended.Before(since) {
				return
			}
			_, underReview := j.underReview.Load(op.ID)
			if op.State != snapshot.StateCommitted || op.Run != run || op.Workspace != j.Request.Workspace || op.Kind == snapshot.KindRollback || op.RevertedBy != "" || underReview {
				continue
			}
			if set, err := j.service.Store.Changes(op.ID); err == nil && !yield(set) {
				return
			}
		}
	}
}

// weigh finds what the changes would lose, and notes which of them came from the network.
func (j *Judge) weigh(line *lineCase, changes snapshot.ChangeSet, applied bool) approval.Finding {
	losses := line.Losses(j.earlier())
	git := j.service.Store.Git(changes, applied)
	defer git.Close()
	losses.Git = git
	if made := line.Downloads(changes); made != nil {
		line.run.Fetched(made)
	}
	inTables := line.AllowedBefore(j.textVerdict, losses.DatabaseHarms(changes, j.serving))
	f := line.AfterRunning(append(losses.Harms(changes.Effects()), inTables...), changes.Databases()...)
	return line.AgainstHistory(f, changes.Summary, func() approval.Precedents { return j.precedents(line) })
}

// decide returns the verdict on a finding. Paths that are held stay suspect for the rest of the run.
func (j *Judge) decide(line *lineCase, f approval.Finding) snapshot.Verdict {
	verdict := line.Decide(f)
	if approval.Holds(verdict) {
		line.run.Suspect(f.Paths)
	}
	return verdict
}

// pathSet is a set of paths that is safe for concurrent use. It keeps only the first few.
type pathSet struct {
	mu    sync.Mutex
	paths []string
}

func (s *pathSet) add(absolute string) {
	const most = 100
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paths) < most && !slices.Contains(s.paths, absolute) {
		s.paths = append(s.paths, absolute)
	}
}

func (s *pathSet) take() (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	paths, s.paths = s.paths, nil
	return paths
}
