package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/snapshot/internal/tree"
)

// stage collects a command whose script fills the upper. The files in edited get the overlay's mark of a copy.
func (r *rig) stage(id, script string, edited ...string) (*Stage, error) {
	stage := must(r.store.Begin(Operation{ID: id, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}))
	layer, mark := stage.Layers()[0], "trusted.overlay.origin"
	if layer.UserXattr {
		mark = "user.overlay.origin"
	}
	r.shell(layer.Upper, script)
	for _, name := range edited {
		if err := unix.Setxattr(layer.Upper+"/"+name, mark, nil, 0); err != nil {
			r.t.Fatal(err)
		}
	}
	return stage, stage.Collect(nil, new(0))
}

// commitOrHold is what the daemon does with a collected stage.
func commitOrHold(stage *Stage, err error) error {
	if err == nil {
		_, err = stage.Commit(true)
	}
	if err != nil && !errors.Is(err, ErrPartlyApplied) {
		must(stage.Hold(err.Error()))
	}
	return err
}

func (r *rig) read(name string) string {
	content, _ := os.ReadFile(r.workspace() + "/" + name)
	return string(content)
}

// heldContent restarts the store, which ends its watch for late writers, and returns all that is held.
func (r *rig) heldContent() string {
	r.close()
	r.open()
	var content bytes.Buffer
	for _, op := range r.store.Held() {
		for effect := range must(r.store.Changes(op.ID)).Effects() {
			if effect.After.Mode()&unix.S_IFMT == unix.S_IFREG && effect.After.Copy(&content) != nil {
				r.t.Fatalf("%s lacks the content of %s", op.ID, effect.Path)
			}
		}
	}
	return content.String()
}

// openForAppending returns once the file is open, or the kernel has made the caller wait for a lease.
func openForAppending(name string) <-chan *os.File {
	opened := make(chan *os.File, 1)
	go func() { opened <- must(os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)) }()
	for len(opened) == 0 && !bytes.Contains(must(os.ReadFile("/proc/locks")), fmt.Appendf(nil, "BREAKER   WRITE %d ", os.Getpid())) {
		time.Sleep(100 * time.Microsecond)
	}
	return opened
}

// A program that opens a file at any step, and writes when all is over, writes into the workspace.
func TestSweepWriterThatOpensAtEveryStep(t *testing.T) {
	for name, script := range map[string]string{"append": "cp $WS/twice .; echo agent >>twice", "rewrite": "echo agent >twice"} {
		for openAt, reached := 1, true; reached; openAt++ {
			r, step := newRig(t), 0
			r.shell(r.workspace(), "echo start >twice")
			stage, err := r.stage(commandID, script, "twice")
			var opened <-chan *os.File
			r.store.beforeStep = func(string) error {
				if step++; step == openAt {
					opened = openForAppending(r.workspace() + "/twice")
				}
				return nil
			}
			err = commitOrHold(stage, err)
			if reached = opened != nil; !reached {
				break
			}
			file := <-opened
			must(file.WriteString("host\n"))
			if found := r.read("twice"); file.Close() != nil || !strings.HasSuffix(found, "host\n") || strings.Contains(found, "agent") != (err == nil) {
				t.Fatalf("%s, step %d: the commit gave %v, and the file has %q", name, openAt, err, found)
			}
			if err != nil && !strings.Contains(r.heldContent(), "agent") {
				t.Fatalf("%s, step %d: the command's write is nowhere", name, openAt)
			}
		}
	}
}

// A reader prevents the lease on a file that is overwritten for it, and a line that is appended meanwhile still stays.
func TestAppendDuringAnOverwrite(t *testing.T) {
	r := newRig(t)
	r.shell(r.workspace(), "yes old | head -c 8M >big")
	file := must(os.Open(r.workspace() + "/big"))
	defer func() { _ = file.Close() }()
	stage, err := r.stage(commandID, "yes new | head -c 9M >big", "big")
	committed := make(chan error, 1)
	go func() { committed <- commitOrHold(stage, err) }()
	for first := []byte{'o'}; first[0] == 'o' && len(committed) == 0; {
		must(file.ReadAt(first, 0))
	}
	appender := must(os.OpenFile(file.Name(), os.O_WRONLY|os.O_APPEND, 0))
	must(appender.WriteString("host\n"))
	if err := errors.Join(appender.Close(), <-committed); err != nil || !strings.HasSuffix(r.read("big"), "new\nhost\n") {
		t.Fatal("the host's line is gone:", err)
	}
}

// An O_PATH descriptor is a program that has looked the name up, and is not run again until after the commit.
func TestWriterThatComesTooLateIsHeld(t *testing.T) {
	r := newRig(t)
	found := must(unix.Open(r.workspace()+"/kept/edited", unix.O_PATH|unix.O_CLOEXEC, 0))
	defer func() { _ = unix.Close(found) }()
	r.write(commandID, "mkdir kept; echo agent >kept/edited", StateCommitted)
	if err := os.WriteFile(fmt.Sprint("/proc/self/fd/", found), []byte("too late\n"), 0); err != nil {
		t.Fatal(err)
	}
	if held := r.heldContent(); held != "too late\n" {
		t.Fatalf("this is held: %q", held)
	}
	id := r.store.Held()[0].ID
	w := must(r.lock())
	defer w.Unlock()
	must(w.Approve(id))
	if r.read("kept/edited") != "agent\n" || r.read("edited.recovered-"+id) != "too late\n" {
		t.Fatalf("approving it gave:\n%s", r.tree())
	}
}

func TestWriteIntoAChangeThatIsTakenBackIsHeld(t *testing.T) {
	r := newRig(t)
	stage, err := r.stage(commandID, "mkdir new; echo agent >new/f")
	r.store.beforeStep = func(step string) error {
		if step != "sync" {
			return nil
		}
		r.shell(r.workspace(), "echo appended >>new/f; echo made >new/g")
		return syscall.EIO
	}
	if err := commitOrHold(stage, err); !errors.Is(err, syscall.EIO) {
		t.Fatal(err)
	}
	if held := r.heldContent(); !strings.Contains(held, "appended") || !strings.Contains(held, "made") {
		t.Fatalf("this is held: %q", held)
	}
}

func TestUndisturbedCommitHoldsNothing(t *testing.T) {
	r := scenarios["rollback"].start(t)
	if err := r.rollBack(rollbackID, UndoOptions{}, commandID); err != nil || r.heldContent() != "" {
		t.Fatal(err, r.store.Held())
	}
}

// interruptAt leaves the intent standing, as a crash would, by failing a step and all after it.
func (r *rig) interruptAt(step string, stage *Stage, err error) {
	failing := false
	r.store.beforeStep = func(next string) error {
		if failing = failing || next == step; failing {
			return syscall.EIO
		}
		return nil
	}
	if err := commitOrHold(stage, err); !errors.Is(err, ErrPartlyApplied) {
		r.t.Fatal(err)
	}
	r.close()
}

func TestRecoveryOfAnAppend(t *testing.T) {
	for left, want := range map[string]string{
		`start\n`: "start\nagent\n", `start\nag`: "start\nagent\n", `start\n\0\0\0`: "start\nagent\n", `start\nhuman\n`: "start\nhuman\n",
	} {
		r := newRig(t)
		r.shell(r.workspace(), "echo start >log")
		stage, err := r.stage(commandID, "cp $WS/log .; echo agent >>log; touch beside", "log")
		r.interruptAt("overwrite", stage, err)
		r.shell(r.workspace(), "printf '"+left+"' >log")
		if r.open(); r.read("log") != want {
			t.Errorf("after %q, recovery left %q", left, r.read("log"))
		}
	}
}

func TestGitsLockIsHonouredAndTaken(t *testing.T) {
	const script = "mkdir .git; echo new >.git/HEAD"
	r := newRig(t)
	r.shell(r.workspace(), "mkdir -p .git/objects .git/refs; echo old >.git/HEAD; touch .git/HEAD.lock")
	clash, _ := errors.AsType[*ConflictError](commitOrHold(r.stage(commandID, script)))
	if clash == nil || clash.Conflicts[0] != (Conflict{Path: ".git/HEAD.lock", Reason: tree.ReasonGitLock}) || r.read(".git/HEAD") != "old\n" {
		t.Fatal(clash)
	}
	r.shell(r.workspace(), "rm .git/HEAD.lock")
	stage, err := r.stage(otherID, script)
	r.interruptAt("look", stage, err)
	r.shell(r.workspace(), "ln -s 'held by clawrun' .git/HEAD.lock")
	r.open()
	r.shell(r.workspace(), "test ! -L .git/HEAD.lock; grep -q new .git/HEAD")

	stage, err = r.stage(heldID, "mkdir .git; echo newer >.git/HEAD")
	r.store.beforeStep = func(step string) error {
		if step == "swap" {
			r.shell(r.workspace(), "test -L .git/HEAD.lock")
		}
		return nil
	}
	if err := commitOrHold(stage, err); err != nil {
		t.Fatal(err)
	}
	r.shell(r.workspace(), "test ! -L .git/HEAD.lock")
}

type idleWatcher struct{}

func (idleWatcher) UnderWay() []string { return nil }
func (idleWatcher) Contacts() []string { return nil }
func (idleWatcher) Recorded(Operation) {}

// The commit stands still, beside a live command, until one in another workspace has done all its work.
func TestSlowCommitStallsNoOtherWorkspace(t *testing.T) {
	r := newRig(t)
	record := func(id, root string) *Recording {
		return must(r.store.Record(Operation{ID: id, Kind: KindCommand, Mode: ModeLive, Workspace: root}, []Root{{Path: root}}, idleWatcher{}))
	}
	near, elsewhere := record(heldID, r.workspace()), r.dir+"/other"
	stage, err := r.stage(commandID, "touch new")
	r.store.beforeStep = func(step string) error {
		if step != "swap" {
			return nil
		}
		far := record(otherID, elsewhere)
		err := errors.Join(far.Write(elsewhere+"/f"), os.WriteFile(elsewhere+"/f", nil, 0))
		op, failure := far.Close(new(0))
		if op.Summary.Modified != 1 {
			t.Errorf("the other workspace recorded %+v", op.Summary)
		}
		return errors.Join(err, failure)
	}
	if err := commitOrHold(stage, err); err != nil {
		t.Fatal(err)
	}
	must(near.Close(new(0)))
}
