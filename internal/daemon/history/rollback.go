package history

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/session"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/daemon/report"
	"clawrun/rollback"
	"clawrun/snapshot"
)

// reversal is the state of one rollback, from choosing the operations to recording the result.
type reversal struct {
	asker
	choice
	request   *api.Rollback
	workspace *snapshot.Workspace
	servers   *databases.Locked
	options   snapshot.UndoOptions
	plan      rollback.Plan
	// patterns caches each profile's rebuildable list, and isWork what changesWork has found.
	patterns map[profileIn][]string
	isWork   map[string]bool
	// earlierRuns came before the caller's run in its conversation.
	earlierRuns []string
}

// rollback takes operations back, wholly or not at all.
func (a asker) rollback(request *api.Rollback) (api.Reply, error) {
	r := &reversal{asker: a, request: request, patterns: map[profileIn][]string{}, isWork: map[string]bool{}}
	if err := r.checkRequest(); err != nil {
		return api.Reply{}, err
	}
	if request.Run != "" && request.Select != api.ByID {
		r.earlierRuns = session.Dir(a.Commands.Runs.Dir).Before(request.Run)
	}
	if err := r.lock(); err != nil {
		return api.Reply{}, err
	}
	defer r.servers.Unlock()
	defer r.workspace.Unlock()
	if r.workspace.Path() == a.Browsers.ProfileDir() && a.Browsers.IsOpen() {
		return api.Reply{}, api.Fail(api.Conflicts, "cannot roll back the profile of the managed browser while that is open, and nothing was touched; run `clawrun browser close` first")
	}
	if err := r.makePlan(); err != nil {
		return api.Reply{Notes: skipNotes(r.skipped)}, r.refusal(err)
	}
	_, others := r.lockable()
	if err := a.Commands.CheckHostUse(append(others, r.workspace.Path()), r.workspace.Path(), r.plan.Changes); err != nil {
		return api.Reply{}, api.Fail(api.Conflicts, "cannot roll back, and nothing was touched: %v", err)
	}
	if err := r.checkEnvFiles(); err != nil {
		return api.Reply{}, err
	}
	if err := r.checkPlan(); err != nil {
		return api.Reply{}, err
	}
	result, err := r.apply()
	if err != nil {
		return api.Reply{}, r.refusal(err)
	}
	if request.List {
		_ = report.SendChanges(a.send, report.DatabasesOf(r.plan.Changes), r.plan.Changes.Outline()) // The client may be gone, and the history has the outcome.
	}
	reply := api.Reply{RolledBack: result, Notes: r.notes}
	for _, op := range r.ops {
		if slices.Contains(r.plan.Reverts[:min(len(r.plan.Reverts), mostListed)], op.ID) {
			reply.Operations = append(reply.Operations, report.Operation(op))
		}
	}
	return reply, nil
}

const mostListed = 20

func (r *reversal) checkRequest() error {
	switch {
	case r.inside == nil:
		r.options = snapshot.UndoOptions{Force: r.request.Force, Elsewhere: r.request.Into != ""}
	case r.request.Force, r.request.Into != "":
		return api.Fail(api.Denied, "a command cannot roll back with --force or --into, since that could overwrite the user's work; ask the user to run it in a shell outside")
	case r.inside.Request.DryRun && !r.request.DryRun:
		return api.Fail(api.Denied, "a dry run keeps nothing, so it cannot roll back; give --dry-run to the rollback too")
	default:
		r.request.Run = r.inside.Request.Run
	}
	r.options.Merge, r.options.KeepTimes = r.request.Merge, r.request.KeepTimes
	return nil
}

// lock locks the roots and then chooses the operations again, since others may have been committed meanwhile.
func (r *reversal) lock() (err error) {
	if r.choice, err = r.choose(); err != nil {
		return err
	}
	for {
		workspace, others := r.lockable()
		urls := databases.URLs(r.ops...)
		r.servers = r.lockDatabases(r.ops...)
		if r.workspace, err = r.Store.Lock(workspace, others...); err != nil {
			r.servers.Unlock()
			return r.refusal(err)
		}
		r.workspace.Report(r.progress)
		r.workspace.UseDatabases(r.servers)
		// A panic must not keep the lock.
		if err = panics.Catch(func() (err error) { r.choice, err = r.choose(); return err }); err == nil {
			if now, nowOthers := r.lockable(); now == workspace && slices.Equal(nowOthers, others) && slices.Equal(databases.URLs(r.ops...), urls) {
				return nil
			}
		}
		r.workspace.Unlock()
		if r.servers.Unlock(); err != nil {
			return err
		}
	}
}

func (r *reversal) lockable() (workspace string, others []string) {
	if r.request.Into != "" {
		return r.request.Into, nil
	}
	return r.roots()
}

func (r *reversal) makePlan() (err error) {
	here := r.workspace.Path()
	r.options.Only, r.options.Except = resolve(r.request.Only, here), resolve(r.request.Except, here)
	if len(r.ops) > 0 {
		r.options.Rebuildable = r.rebuildable(r.ops[0])
		r.options.Built = !r.options.KeepTimes && !r.options.Elsewhere && r.builtLater()
	}
	present, _ := os.ReadDir(r.request.Into)
	extracting := r.options.Elsewhere && len(present) == 0
	if extracting {
		r.options.KeepTimes, r.options.Rebuildable = true, nil
		r.options.Force = true // The target is empty, so forcing overwrites nothing.
		for i := range r.ops {
			r.ops[i].RevertedBy = ""
		}
	}
	for {
		r.plan, err = rollback.New(r.Store, r.workspace, r.ops, r.options)
		refused, is := errors.AsType[*rollback.ConflictError](err)
		if extracting {
			r.plan.Forced = nil
		}
		if !is || !extracting {
			return err
		}
		// A partly restored repository is useless, so it is left out whole, while the other files are still restored.
		before := len(r.options.Except)
		for _, conflict := range refused.Conflicts {
			name := r.orItsGitDir(conflict.Path)
			if absolute := r.absolute(name); !slices.Contains(r.options.Except, absolute) {
				r.options.Except = append(r.options.Except, absolute)
				r.notes = append(r.notes, fmt.Sprintf("left out %s: %s %s", display.Word(name), display.Word(conflict.Path), conflict.Reason))
			}
		}
		if len(r.options.Except) == before {
			return err
		}
	}
}

func (r *reversal) absolute(name string) string {
	return snapshot.Operation{Workspace: r.workspace.Path()}.Absolute(name)
}

// orItsGitDir returns the git directory that a path is in, or else the path.
func (r *reversal) orItsGitDir(name string) string {
	git := r.Store.Git(snapshot.ChangeSet{}, true)
	defer git.Close()
	// Leaving out all of a bare repository that is the workspace would leave nothing.
	if gitDir, _, inside := git.Split(r.absolute(name)); inside && orItsDotGit(name) == name && !safefs.Within(r.workspace.Path(), gitDir) {
		return strings.TrimPrefix(gitDir, r.workspace.Path()+"/")
	}
	return orItsDotGit(name)
}

func orItsDotGit(name string) string {
	if at := strings.Index("/"+name+"/", "/.git/"); at >= 0 {
		return name[:at+len(".git")]
	}
	return name
}

func (r *reversal) checkPlan() error {
	// An --except path that was not changed and does not exist is a typo, which could cost the file that was meant.
	absent := slices.DeleteFunc(resolve(r.request.Except, r.workspace.Path()), func(name string) bool {
		_, err := os.Lstat(name)
		return err == nil && r.reach()(name)
	})
	for _, name := range slices.Concat(r.options.Only, absent) {
		if len(r.plan.Reverts) > 0 && !slices.Contains(r.plan.Matched, name) {
			return api.Fail(api.Misused, "%s changed nothing at %s, and nothing was touched; `clawrun show %s` lists the paths", r.subject(), display.Word(name), r.plan.Reverts[0])
		}
	}
	if r.inside == nil {
		return r.checkHolds()
	}
	if err := r.checkDatabases(); err != nil {
		return err
	}
	const ask = "; nothing was touched, and the user can run the rollback in a shell outside"
	own, reaches := snapshot.Operation{Workspace: r.workspace.Path()}, r.reach()
	for effect := range r.plan.Changes.Effects() {
		if report.Touches(own, effect, func(absolute string) bool { return !reaches(absolute) }) {
			return api.Fail(api.Denied, "rolling back %s would change %s, which this command may not"+ask, r.subject(), display.Word(effect.Path))
		}
	}
	// A plain rollback of a command only puts back what the user had in a git directory, so that is allowed.
	restores := !r.options.Merge && !slices.ContainsFunc(r.ops, func(op snapshot.Operation) bool {
		return slices.Contains(r.plan.Reverts, op.ID) && (op.Kind == snapshot.KindRollback || op.SplitFrom != "")
	})
	findings, err := r.inside.ProtectedIn(r.plan.Changes)
	if err != nil {
		return err
	}
	for _, finding := range findings {
		if name := finding.Paths[0]; !restores || orItsDotGit(name) == name {
			return api.Fail(api.Denied, "rolling back %s would change %s (%s), which takes effect outside the sandbox"+ask, r.subject(), display.Word(name), finding.What)
		}
	}
	return r.checkHolds()
}

// subject names what is being rolled back, in a sentence.
func (r *reversal) subject() string {
	switch {
	case len(r.args) == 2 && r.args[0] == "--to":
		return "what came after " + r.args[1]
	case len(r.args) == 2 && strings.HasPrefix(r.args[0], "--"):
		return "the " + r.args[0][2:] + " " + display.Word(r.args[1])
	default:
		return strings.Join(r.args, ", ")
	}
}

// argv returns the command line that would request this rollback.
func (r *reversal) argv() []string {
	argv := append([]string{"rollback"}, r.args...)
	for _, only := range r.request.Only {
		argv = append(argv, "--path", only.Written)
	}
	for _, except := range r.request.Except {
		argv = append(argv, "--except", except.Written)
	}
	if r.request.Into != "" {
		argv = append(argv, "--into", r.request.Into)
	}
	if r.request.Merge {
		argv = append(argv, "--merge")
	}
	if r.request.Force {
		argv = append(argv, "--force")
	}
	if r.request.KeepTimes {
		argv = append(argv, "--keep-times")
	}
	return argv
}

func (r *reversal) apply() (*api.RolledBack, error) {
	plan, objects := r.plan, report.DatabasesOf(r.plan.Changes)
	result := &api.RolledBack{
		Result: api.RollbackNothingToDo, Reverts: append([]string{}, plan.Reverts...), Partial: plan.Narrowed,
		Summary: api.Summary(plan.Changes.Summary()), Merged: plan.Merged, Overwritten: plan.Forced, NotUndone: r.notUndone(),
		Retimed: plan.Retimed, Skipped: r.skipped, Tables: report.Tables(objects), GitAccount: report.GitAccount(r.Store.GitAccount(plan.Changes), objects),
	}
	if len(plan.Reverts) == 0 {
		for _, op := range r.ops {
			if r.request.Select != api.ByID && op.RevertedBy == "" {
				continue
			}
			if result.Reverts = append(result.Reverts, op.ID); op.RevertedBy != "" && result.ID == "" {
				result.Result, result.ID = api.RollbackAlreadyDone, op.RevertedBy
			}
		}
	}
	if r.doubtful && len(plan.Reverts) > 0 && !r.request.DryRun && !r.request.Yes && r.request.Agreed != plan.Reverts[0] {
		result.Result = api.RollbackUnconfirmed
		r.notes = append(skipNotes(r.skipped), r.notes...)
		return result, nil
	}
	if r.request.Agreed == "" { // Whoever agreed has been told.
		r.notes = append(skipNotes(r.skipped), r.notes...)
	}
	// An empty undo or redo is recorded too, or the next one would choose the same command again.
	steps := len(plan.Reverts) > 0 && slices.Contains([]api.Selection{api.LastCommand, api.LastRun, api.LastUndo}, r.request.Select)
	if r.notePlan(); r.request.DryRun && !plan.Changes.Empty() {
		result.Result = api.RollbackDryRun
	}
	if r.request.DryRun || plan.Changes.Empty() && !steps {
		return result, nil
	}
	applied, err := r.workspace.Apply(snapshot.Operation{
		ID: r.request.ID, Kind: snapshot.KindRollback, User: r.Commands.Planner.User(), Dir: r.request.Dir, Run: r.request.Run, Argv: r.argv(),
		Reverts: plan.Reverts, Partial: plan.Narrowed || r.options.Elsewhere,
	}, plan.Changes)
	if err != nil || plan.Changes.Empty() {
		return result, err
	}
	result.Result, result.ID = api.RollbackDone, applied.Operation.ID
	r.notes = slices.Concat(r.notes, unlinkedNotes(applied), r.showSettings(applied.Operation, r.Commands.SettingsChanged(applied.Operation)))
	r.reviewOpened()
	if r.inside != nil && r.inside.Staged {
		r.notes = append(r.notes, "the command that asked for this may go on seeing the files as they were; the next command sees them rolled back")
	}
	return result, nil
}
