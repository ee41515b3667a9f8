package operation

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/daemon/intercept"
	"clawrun/internal/format/exchange"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/blocked"
	"clawrun/internal/policy/requests"
	"clawrun/internal/policy/secret"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// deletions is what policy has decided on a command's DELETE requests.
type deletions struct {
	mu sync.Mutex
	// passed is the verdict on those that were sent since the command's last operation.
	passed snapshot.Verdict
	held   []heldRequest
}

type heldRequest struct {
	id, permit string
	// failure is set if the command is to end with it.
	failure *api.Failure
}

// judgeRequest applies the profile's rules to a request, and policy to one that deletes.
func (c *execution) judgeRequest(service reach.Service, r *http.Request) intercept.Verdict {
	judged, err := requests.Judge(c.Plan.Profile.Network.Rules, service, r)
	if err != nil {
		return c.refuseRequest(err.Error())
	}
	var verdict intercept.Verdict
	if judged.Deletes() {
		verdict = c.judgeDeletion(judged)
	}
	if verdict.Stopped == "" && judged.Declares() {
		verdict.Check = func(response *http.Response) error {
			err := judged.Check(response)
			if err != nil {
				c.notices.tellOnce(display.Harmless(secret.Mask(err.Error())))
			}
			return err
		}
	}
	return verdict
}

func (c *execution) refuseRequest(why string) intercept.Verdict {
	why = display.Harmless(secret.Mask(why))
	c.notices.tellOnce(why)
	return intercept.Verdict{Stopped: exchange.Refused, Why: why}
}

func (c *execution) judgeDeletion(r requests.Request) intercept.Verdict {
	if c.Request.DryRun {
		return c.refuseRequest(fmt.Sprintf("did not send %v, since a dry run could not take that back; leave --dry-run out", r))
	}
	line := c.judge.current
	if c.agent != nil { // The user's words change with each of their requests.
		line = c.judge.newCase(line.Command, c.text)
	}
	if !c.job.prompts.Load() && line.PassedByText(r, c.judge.textVerdict) {
		return intercept.Verdict{}
	}
	f, permit, d := line.Deletion(r), line.RequestPermit(r), &c.judge.deletions
	verdict := line.Decide(f)
	if approval.Holds(verdict) {
		return c.holdRequest(line, r, f, verdict)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.passed, d.held = approval.Graver(d.passed, verdict), slices.DeleteFunc(d.held, func(held heldRequest) bool { return held.permit == permit.Value })
	return intercept.Verdict{}
}

// holdRequest makes a hold of the request alone. The command goes on, and what it writes is judged as usual.
func (c *execution) holdRequest(line *lineCase, r requests.Request, f approval.Finding, verdict snapshot.Verdict) intercept.Verdict {
	const mostWaiting = 20
	d, permit, op := &c.judge.deletions, line.RequestPermit(r), c.operation("")
	op.ID, op.Verdict, op.Permit = api.NewID(), verdict, blocked.Permit(permit)
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.service.waitingFor(op) == "" && d.waiting(c.service.Store.Held()) >= mostWaiting {
		return c.refuseRequest(fmt.Sprintf("refused a DELETE to %s, since %d others of this command wait for approval; stop and ask the user, who can see `clawrun inbox`", r.Host, mostWaiting))
	}
	id, err := c.service.HoldUnrun(op, permit, secret.Mask(f.String()))
	if err != nil {
		return c.refuseRequest(fmt.Sprintf("refused %v, and could not hold it: %v", r, err))
	}
	c.notices.noteHold(id)
	failure := line.HeldFailure(id, "did not send the request", f, verdict)
	if failure.Message = secret.Mask(failure.Message); id != op.ID {
		failure.Notice = nil // The user has been told of the hold that this repeats.
	}
	if !slices.ContainsFunc(d.held, func(held heldRequest) bool { return held.id == id }) {
		held := heldRequest{id, permit.Value, failure}
		if c.agent != nil || c.job.serves.Load() || c.job.prompts.Load() {
			held.failure = nil
			c.notices.tellOnce(failure.Message)
		}
		if d.held = append(d.held, held); failure.Notice != nil && (held.failure == nil || len(d.held) == 1) {
			_ = c.caller.Send(api.Reply{Notice: failure.Notice}) // A background job has no client to send to.
		}
	}
	failure.Notice = nil
	return intercept.Verdict{Stopped: exchange.Held, Why: failure.Message}
}

// waiting counts those of the command's held requests that have no answer yet.
func (d *deletions) waiting(holds []snapshot.Operation) (count int) {
	for _, held := range d.held {
		if slices.ContainsFunc(holds, func(op snapshot.Operation) bool { return op.ID == held.id }) {
			count++
		}
	}
	return count
}

// withHeldRequests returns a command's error, or else its first request that was held and never sent. It tells of the others.
func (c *execution) withHeldRequests(err error) error {
	d := &c.judge.deletions
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, held := range d.held {
		if held.failure != nil && err == nil {
			err = c.withNotUndone(held.failure)
		} else if held.failure != nil {
			c.notices.tellOnce(held.failure.Message)
		}
	}
	return err
}

// withDeletions adds the verdict on the requests that were sent to the operation that has just ended, unless that has a graver one.
func (c *execution) withDeletions(op snapshot.Operation) snapshot.Operation {
	d := &c.judge.deletions
	d.mu.Lock()
	defer d.mu.Unlock()
	if op.ID == "" || d.passed.Decision == "" {
		return op
	}
	verdict := approval.Graver(d.passed, op.Verdict)
	if d.passed = (snapshot.Verdict{}); verdict == op.Verdict || op.State == snapshot.StateHeld {
		return op
	}
	if _, err := c.service.Store.Amend(op.ID, verdict); err != nil {
		c.notices.tell(fmt.Sprintf("could not record policy's verdict on the command's DELETE requests: %v", err))
	} else {
		op.Verdict = verdict
	}
	return op
}
