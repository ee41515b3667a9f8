package history

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/daemon/operation"
	"clawrun/internal/daemon/report"
	"clawrun/snapshot"
)

// wait answers once an operation is settled. If ctx ends or the time is up before that, it answers with the operation as it stands.
func (a asker) wait(ctx context.Context, request *api.Wait) (reply api.Reply, _ error) {
	named, err := a.find(request.Ref)
	if err != nil {
		return reply, err
	}
	if a.inside != nil && named.ID == a.inside.Request.ID && named.State == snapshot.StateRunning {
		return reply, api.Fail(api.Misused, "%s is this very command, which cannot end while it waits; give the ID from the line that says held", named.ID)
	}
	if request.Timeout != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *request.Timeout)
		defer cancel()
	}
	// A client that has to ask again does so by the full ID.
	_ = a.send(api.Reply{Operations: []api.Operation{report.Operation(named)}})
	for waiting := true; waiting; {
		changed := a.Store.Changed()
		chain, err := a.follow(named.ID)
		if err != nil {
			return api.Reply{}, err
		}
		reply.Operations = nil
		for _, op := range chain {
			reply.Operations = append(reply.Operations, report.Operation(op))
		}
		if last := chain[len(chain)-1]; isOpen(last) {
			waiting = a.await(ctx, changed)
		} else if a.sudoRuns(last) {
			reply.Operations[len(chain)-1].Sudo.Running = true
			waiting = a.awaitSudo(ctx, changed)
		} else {
			a.handOver(last)
			waiting = false
		}
	}
	return reply, nil
}

func isOpen(op snapshot.Operation) bool {
	return op.State == snapshot.StateHeld || op.State == snapshot.StateRunning
}

// follow returns an operation, and then each that has taken its place.
func (a asker) follow(id string) (chain []snapshot.Operation, _ error) {
	for id != "" && !slices.ContainsFunc(chain, func(op snapshot.Operation) bool { return op.ID == id }) {
		op, err := a.find(api.Ref{Prefix: id})
		if err != nil {
			return nil, err
		}
		if chain, id = append(chain, op), operation.Successor(op); op.State == snapshot.StateCommitted && op.Answer == nil {
			id = a.heldPartOf(op)
		}
	}
	return chain, nil
}

// heldPartOf returns the ID of what was split off from a command for approval, or "". Of several parts, it picks one that waits, or else one that was not applied.
func (a asker) heldPartOf(command snapshot.Operation) (id string) {
	for op := range a.Store.Operations() {
		switch {
		case !isOpen(op) && op.Ended.Before(command.Started):
			return id
		case op.SplitFrom != command.ID:
		case isOpen(op):
			return op.ID
		case id == "" || op.State != snapshot.StateCommitted:
			id = op.ID
		}
	}
	return id
}

// handOver returns once all that follows from an answer is in place for the asker, such as the grant that lets a command pass.
func (a asker) handOver(op snapshot.Operation) {
	if shared, answering := a.answering.Load(op.ID); answering {
		turn := shared.(*sync.Mutex)
		turn.Lock()
		defer turn.Unlock()
	}
	if a.inside == nil {
		return
	}
	a.inside.SeeHost()
	// A command that has gone has not read the reason.
	if a.send(api.Reply{}) == nil {
		a.Commands.Unread.Forget(operation.About(op))
	}
}

// passOnReason keeps the user's reason for a rejection, for an agent that does not wait.
func (a asker) passOnReason(rejected snapshot.Operation) (notes []string) {
	if rejected.Answer.Reason == "" {
		return nil
	}
	if err := a.Commands.Unread.Leave(operation.About(rejected), rejected.Answer.Reason); err != nil {
		return []string{fmt.Sprintf("the reason is recorded, but the agent gets it only if it waits (%v); tell it yourself", err)}
	}
	return nil
}
