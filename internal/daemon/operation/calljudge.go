package operation

import (
	"fmt"
	"sync"
	"syscall"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/loss"
	"clawrun/snapshot"
)

// callJudge applies the rules for a staged command's changes to a live command's system calls. It is nil unless they are enforced.
type callJudge struct {
	*Judge
	mu      sync.Mutex
	known   *loss.Case
	made    map[string]bool // made has the paths that this command has created.
	refused snapshot.Verdict
}

func (j *Judge) newCallJudge() *callJudge {
	if j.current.OverridesAll() || !j.Plan.Profile.Policy.Enforces() {
		return nil
	}
	return &callJudge{Judge: j, known: j.current.Losses(j.earlier()), made: map[string]bool{}}
}

// making notes a path that the command is about to write or create.
func (j *callJudge) making(absolute string) {
	const most = 200_000
	if j == nil {
		return
	}
	isNew := safefs.FileType(absolute) == 0
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.known.Writing(absolute); isNew && len(j.made) < most {
		j.made[absolute] = true
	}
}

// moving notes that a file which the command created is still its own after a rename.
func (j *callJudge) moving(source, absolute string) {
	if j != nil && safefs.FileType(absolute) == 0 {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.made[absolute] = j.made[source]; j.made[source] {
			j.known.Writing(absolute)
		}
	}
}

// judge refuses a call that would lose what is at the path, unless the command made that.
func (j *callJudge) judge(absolute string, harms func(*loss.Case) []loss.Harm) error {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.made[absolute] || !safefs.WithinAny(absolute, j.Plan.Sandbox.Files.Roots) {
		return nil
	}
	git := j.service.Store.Git(snapshot.ChangeSet{}, true)
	defer git.Close()
	j.known.Git = git
	f := j.current.Weigh(harms(j.known))
	verdict, heirs := j.current.DecideCall(f), j.known.TakeHeirs()
	if verdict.Decision == "" {
		for _, heir := range heirs {
			delete(j.made, heir)
		}
		return nil
	}
	j.current.run.Suspect(f.Paths)
	repeated := j.refused.Decision != ""
	j.refused = verdict
	if !repeated {
		j.notices.tellOnce(fmt.Sprintf("refused a call, since %v, and refuses its like; a live command's changes cannot wait for approval, so stop and ask the user; "+
			"in a command of its own, with no & or --live, that change is judged whole, and can be held for them", f))
	}
	return syscall.EPERM
}

// takeRefusal returns the verdict on the last call that was refused since it was last asked.
func (j *callJudge) takeRefusal() (v snapshot.Verdict) {
	if j != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		v, j.refused = j.refused, v
	}
	return v
}
