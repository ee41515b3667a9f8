package operation

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/profiles"
)

// agentRecorder is the guardedRecorder of a whole agent, which has no staged way to do what its own tools need.
type agentRecorder struct{ guardedRecorder }

// isInnerProfile reports whether a path is the profile file of a directory inside a root, such as a worktree that the agent's git
// checks out or removes. No call shows whether that content is the user's, so the change is made, and judged with its checkpoint.
func (a agentRecorder) isInnerProfile(absolute string) bool {
	return path.Base(absolute) == profiles.WorkspaceFile && !slices.Contains(a.Plan.Sandbox.Files.Roots, path.Dir(absolute)) &&
		path.Dir(absolute) != a.Request.Workspace && !safefs.MatchesAbove(a.hidden(), absolute) && a.guard.Remove(path.Dir(absolute)) == ""
}

// change passes a call on one path to guarded or, for an inner profile, straight to record.
func (a agentRecorder) change(absolute string, guarded, record func(string) error) error {
	if a.isInnerProfile(absolute) {
		return a.unless("", absolute, func() error { return record(absolute) })
	}
	return guarded(absolute)
}

// Create implements sandbox.Recorder.
func (a agentRecorder) Create(absolute string) error {
	return a.change(absolute, a.guardedRecorder.Create, a.recording.Create)
}

// Write implements sandbox.Recorder.
func (a agentRecorder) Write(absolute string) error {
	return a.change(absolute, a.guardedRecorder.Write, a.recording.Write)
}

// Remove implements sandbox.Recorder.
func (a agentRecorder) Remove(absolute string) error {
	return a.change(absolute, a.guardedRecorder.Remove, a.recording.Remove)
}

// Move implements sandbox.Recorder.
func (a agentRecorder) Move(source, absolute string, exchange bool, rename func() error) error {
	if !exchange && a.savesSetting(source, absolute) {
		return a.holdMove(source, absolute)
	}
	return a.guardedRecorder.Move(source, absolute, exchange, rename)
}

// savesSetting reports whether a rename puts an agent's settings for the project in place, from a temporary name beside them.
func (a agentRecorder) savesSetting(source, absolute string) bool {
	return path.Dir(source) == path.Dir(absolute) && safefs.Within(absolute, a.Request.Workspace) &&
		a.guard.IsAgentSetting(absolute) && a.guard.Remove(source) == "" && safefs.FileType(source) == unix.S_IFREG
}

// holdMove holds new settings, such as "always allow". They never reach the real file, which an agent outside may be watching.
func (a agentRecorder) holdMove(source, absolute string) error {
	file, err := readSetting(source)
	if err == nil {
		err = a.holdSetting(absolute, file)
	}
	if err == nil {
		err = a.guardedRecorder.Remove(source)
	}
	if err != nil {
		return err
	}
	dir, err := safefs.Open(path.Dir(source))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.RemoveAll(path.Base(source))
}
