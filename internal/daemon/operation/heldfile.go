package operation

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot"
)

// setting is the content of a small file.
type setting struct {
	content []byte
	mode    uint32
}

// readSetting follows no symlink, since the command can change the path meanwhile.
func readSetting(absolute string) (setting, error) {
	const largest = 4 << 20
	file, err := safefs.OpenNode(absolute, unix.S_IFREG)
	if err != nil {
		return setting{}, err
	}
	defer file.Close()
	stat, err := file.Info()
	if err != nil {
		return setting{}, err
	} else if stat.Size > largest {
		return setting{}, unix.EFBIG
	}
	content, err := io.ReadAll(io.NewSectionReader(file, 0, stat.Size))
	return setting{content, stat.Mode & 0o777}, err
}

// editOf returns the start of an operation on one file, in the command's current run.
func (c *execution) editOf(runs snapshot.Mode, absolute string) snapshot.Operation {
	op, author := c.judge.inRun().Operation(runs), path.Base(c.Request.Command.Argv[0])
	if c.agent != nil {
		author = c.Request.Agent.Name
	}
	op.ID, op.Kind, op.Argv, op.Line, op.Removed = api.NewID(), snapshot.KindEdit, []string{author, absolute}, "", nil
	return op
}

// holdSetting holds new content for a protected file in one of the roots.
func (c *execution) holdSetting(absolute string, file setting) error {
	name := display.Word(strings.TrimPrefix(absolute, c.Request.Workspace+"/"))
	_, err := c.holdContent(absolute, file, "the change to "+name+" would take effect outside the sandbox")
	return err
}

// holdContent makes a held operation that would give a file new content, and tells the user.
func (c *execution) holdContent(absolute string, file setting, reason string) (id string, err error) {
	op := c.editOf(snapshot.ModeStaged, absolute)
	stage, err := c.service.Store.Begin(op, []snapshot.Root{{Path: path.Dir(absolute)}})
	if err != nil {
		return "", err
	}
	name := path.Join(stage.Layers()[0].Upper, path.Base(absolute))
	if err = cmp.Or(os.WriteFile(name, file.content, 0o600), os.Chmod(name, os.FileMode(file.mode))); err != nil {
		stage.DiscardUnread(err.Error())
		return "", err
	}
	policy := c.Plan.Profile.Policy
	err = stage.Collect(nil, new(0))
	if _, clashes := errors.AsType[*snapshot.ConflictError](err); err == nil || clashes {
		_, err = stage.Hold(reason)
	}
	if err != nil {
		_, _ = stage.Discard(err.Error()) // The first error is the one to report.
		return "", err
	} else if policy.Unattended {
		c.notices.tellOnce(fmt.Sprintf("left out %s, and this profile has nobody to ask; `clawrun diff %s` shows it, to make outside clawrun", reason, op.ID))
		_, err = c.service.Store.Reject(op.ID)
		return op.ID, err
	}
	c.notices.noteHold(op.ID)
	c.notices.tellOnce(fmt.Sprintf("held %[1]s, since %[2]s; the user can see "+howToDecide, op.ID, reason))
	_ = c.caller.Send(api.Reply{Notice: &api.Notice{ // A background job has no client to send to.
		Command: policy.Notify, ID: op.ID, Workspace: c.Request.Workspace, Untrusted: c.Plan.Sandbox.Files.Roots,
		Text: fmt.Sprintf("Held %[1]s, since %[2]s. See: clawrun diff %[1]s", op.ID, reason),
	}})
	return op.ID, nil
}
