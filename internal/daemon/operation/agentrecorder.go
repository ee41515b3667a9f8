package operation

import (
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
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

// Create implements sandbox.Recorder.
func (a agentRecorder) Create(absolute string) error {
	if a.isInnerProfile(absolute) {
		return a.unless("", absolute, func() error { return a.recording.Create(absolute) })
	}
	return a.guardedRecorder.Create(absolute)
}

// Write implements sandbox.Recorder.
func (a agentRecorder) Write(absolute string) error {
	if a.isInnerProfile(absolute) {
		return a.unless("", absolute, func() error { return a.recording.Write(absolute) })
	}
	return a.guardedRecorder.Write(absolute)
}

// Remove implements sandbox.Recorder.
func (a agentRecorder) Remove(absolute string) error {
	if a.isInnerProfile(absolute) {
		return a.unless("", absolute, func() error { return a.recording.Remove(absolute) })
	}
	return a.guardedRecorder.Remove(absolute)
}

// Move implements sandbox.Recorder. An agent saves its settings for a project, such as "always allow", by a rename
// from a temporary name beside them. That content is held, and never reaches the real file, which an agent outside may be watching.
func (a agentRecorder) Move(source, absolute string, exchange bool, rename func() error) error {
	if exchange || path.Dir(source) != path.Dir(absolute) || !safefs.Within(absolute, a.Request.Workspace) ||
		!a.guard.IsAgentSetting(absolute) || a.guard.Remove(source) != "" || safefs.FileType(source) != unix.S_IFREG {
		return a.guardedRecorder.Move(source, absolute, exchange, rename)
	}
	dir, err := safefs.Open(path.Dir(source))
	if err != nil {
		return err
	}
	defer dir.Close()
	content, mode, err := readSetting(dir, path.Base(source))
	if err == nil {
		_, err = stateHistory{a.execution}.Hold(absolute, content, mode, display.Word(strings.TrimPrefix(absolute, a.Request.Workspace+"/")))
	}
	if err == nil {
		err = a.Remove(source)
	}
	if err != nil {
		return err
	}
	return dir.RemoveAll(path.Base(source))
}

func readSetting(dir *safefs.Dir, name string) (content []byte, mode uint32, err error) {
	const largest = 4 << 20
	file, err := dir.OpenNode(name, unix.S_IFREG)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	stat, err := file.Info()
	if err != nil {
		return nil, 0, err
	} else if stat.Size > largest {
		return nil, 0, unix.EFBIG
	}
	content, err = io.ReadAll(io.NewSectionReader(file, 0, stat.Size))
	return content, stat.Mode & 0o777, err
}
