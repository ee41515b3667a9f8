// Package history serves the verbs that read or change what has been recorded:
// log, show, diff, rollback, approve, reject, wait, gc and fsck.
package history

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/session"
	"clawrun/internal/config/settings"
	"clawrun/internal/daemon/browsers"
	"clawrun/internal/daemon/operation"
	"clawrun/internal/daemon/report"
	"clawrun/internal/daemon/retention"
	"clawrun/internal/policy/grants"
	"clawrun/snapshot"
)

// Service answers requests about history.
type Service struct {
	Store    *snapshot.Store
	Grants   *grants.Store
	Settings *retention.Settings
	Layers   retention.Layers
	// Commands knows what is running, which a rollback or an approval must take into account.
	Commands *operation.Service
	Browsers *browsers.Manager

	answering sync.Map // answering has a *sync.Mutex for each held operation that has been answered, by its ID.
}

// asker is a client that asks about history.
type asker struct {
	*Service
	// inside is set if a command asks, which may see only its own workspace's history. It is nil for the user.
	inside *operation.Confinement
	// earlier has the runs before that command's in its conversation, if it has no workspace.
	earlier  []string
	send     func(api.Reply) error
	progress *snapshot.Progress
	login    api.Login
}

// Answer serves a client outside the sandbox. send gets the replies before the last.
func (s *Service) Answer(ctx context.Context, request api.Request, callerPID int, send func(api.Reply) error) (api.Reply, error) {
	if request.As == nil {
		return s.AnswerInside(ctx, nil, request, send)
	}
	inside, err := s.Commands.Confine(request.As, callerPID)
	if err != nil {
		return api.Reply{}, err
	}
	defer inside.Release()
	return s.AnswerInside(ctx, inside, request, send)
}

// AnswerInside is like Answer, but serves a command, which learns only of the paths that it could reach itself.
func (s *Service) AnswerInside(ctx context.Context, inside *operation.Confinement, request api.Request, send func(api.Reply) error) (api.Reply, error) {
	a := asker{Service: s, inside: inside, progress: &snapshot.Progress{}, login: request.Login}
	if inside != nil {
		a.login = inside.Login()
	}
	if inside != nil && inside.Request.Workspace == "" && inside.Request.Run != "" {
		a.earlier = session.Dir(s.Commands.Runs.Dir).Before(inside.Request.Run)
	}
	stop := report.Progress(a.progress, func(p api.Progress) { _ = send(api.Reply{Progress: &p}) })
	defer stop()
	a.send = func(reply api.Reply) error {
		if reply.Output != nil {
			stop()
		}
		return send(a.censor(reply))
	}
	s.Commands.Flush()
	behind := s.Commands.Databases.CatchUp(a.login)
	reply, err := a.answer(ctx, request)
	reply.Notes = append(behind, reply.Notes...)
	return a.censor(reply), err
}

// censor removes the user's prompts from what a command sees, since they may hold secrets or be meant for another agent.
func (a asker) censor(reply api.Reply) api.Reply {
	for i := 0; i < len(reply.Operations) && a.inside != nil; i++ {
		if op := &reply.Operations[i]; op.Judgement != nil && op.Judgement.Decision == api.DecidedOverride {
			op.Judgement.Because = ""
		}
		reply.Operations[i].Request = ""
	}
	return reply
}

func (a asker) answer(ctx context.Context, request api.Request) (api.Reply, error) {
	switch {
	case request.Log != nil:
		return a.log(request.Log)
	case request.Show != nil:
		return a.show(*request.Show)
	case request.Diff != nil:
		return a.diff(request.Diff)
	case request.Rollback != nil:
		return a.rollback(request.Rollback)
	case request.Wait != nil:
		return a.wait(ctx, request.Wait)
	case a.inside != nil:
		return api.Reply{}, api.Fail(api.Denied, "a command cannot ask for that; the user can, in a shell outside")
	case request.Approve != nil:
		return a.approve(request.Approve)
	case request.SudoEnded != nil:
		return a.endSudo(request.SudoEnded)
	case request.NoteStep != nil:
		return a.noteStep(request.NoteStep)
	case request.Watch:
		return a.watch(ctx)
	case request.Since != nil:
		return a.Since(ctx, request.Since)
	case request.Export:
		return a.export()
	case request.Reject != nil:
		return a.reject(*request.Reject)
	case request.FindHeld != nil:
		return a.findAllHeld(request.FindHeld)
	case request.Collect != nil:
		return a.collect(ctx, request.Collect)
	case request.Check:
		return a.check(ctx)
	default:
		return api.Reply{}, errors.New("clawrund does not know this request; run `clawrun stop`, and try again")
	}
}

func (a asker) sees(op snapshot.Operation) bool {
	if a.inside == nil {
		return true
	} else if op.Kind == snapshot.KindStep {
		return false // It quotes the user's words, and shows the checks.
	}
	// Commands without a workspace have nothing in common but their conversation.
	own := a.inside.Request
	return op.Workspace == own.Workspace && (op.Workspace != "" || op.Mode != snapshot.ModeReadOnly && (op.Run == own.Run || slices.Contains(a.earlier, op.Run)))
}

// reach returns a function that reports whether the asker could read and write a path itself.
func (a asker) reach() func(absolute string) bool {
	if a.inside == nil {
		return func(string) bool { return true }
	}
	return a.inside.Reach()
}

// visible returns the effects that the asker may see, limited to the absolute paths if any are given.
func (a asker) visible(op snapshot.Operation, effects iter.Seq[snapshot.Effect], paths []string) iter.Seq[snapshot.Effect] {
	if a.inside == nil && len(paths) == 0 {
		return effects
	}
	reaches := a.reach()
	// What an applied operation replaced is gone from home, so only a command that could roll it back may read that.
	if a.inside != nil && op.State != snapshot.StateCommitted {
		reaches = a.inside.Sight()
	}
	return func(yield func(snapshot.Effect) bool) {
		for effect := range effects {
			wanted := len(paths) == 0 || report.Touches(op, effect, func(absolute string) bool { return safefs.WithinAny(absolute, paths) })
			if wanted && !report.Touches(op, effect, func(absolute string) bool { return !reaches(absolute) }) && !yield(effect) {
				return
			}
		}
	}
}

func (a asker) find(ref api.Ref) (snapshot.Operation, error) {
	op, err := a.Store.Find(ref.Prefix, a.sees)
	switch {
	case errors.Is(err, snapshot.ErrAmbiguousID):
		return op, api.Fail(api.UnknownID, "%v; give more digits of the ID", err)
	case errors.Is(err, snapshot.ErrExpired):
		limits := ""
		if kept, err := settings.Load(a.Settings.Path); err == nil {
			limits = fmt.Sprintf(" (keep = %v, max_size = %v)", kept.Keep, kept.MaxSize)
		}
		return op, api.Fail(api.Expired, "%v, and what it saved is gone; %s says how much history is kept%s", err, a.Settings.Path, limits)
	case err != nil && a.inside != nil:
		return op, api.Fail(api.UnknownID, "%v in this workspace; `clawrun log` lists the IDs", err)
	case err != nil:
		return op, api.Fail(api.UnknownID, "%v; `clawrun log` lists the IDs", err)
	}
	return op, nil
}

// resolve returns the absolute paths that the user means, for an operation in this workspace.
func resolve(paths []api.Path, workspace string) (absolute []string) {
	for _, p := range paths {
		if path.IsAbs(p.Written) || workspace == "" || safefs.Within(p.Dir, workspace) || safefs.Within(p.Absolute, workspace) {
			absolute = append(absolute, path.Join("/", p.Absolute))
		} else {
			absolute = append(absolute, path.Join(workspace, p.Written))
		}
	}
	return absolute
}
