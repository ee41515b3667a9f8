package snapshot

import (
	"testing"

	"clawrun/internal/base/safefs"
)

func TestARenameLeavesTheOtherNewFilesToBeMoved(t *testing.T) {
	r := newRig(t)
	before := r.tree()
	inode := func(name string) uint64 { return must(safefs.Lstat(name)).Ino }
	renamed := inode(r.workspace() + "/moved/f")
	stage, err := r.stage(commandID, `
		cp -a "$WS/moved" session; mknod moved c 0 0
		seq 300000 >program; mkdir deps; ln program deps/program
		echo object >session/object; mkdir objects; ln session/object objects/object
		echo chained >objects/chained; ln objects/chained chained`)
	program := inode(stage.Layers()[0].Upper + "/program")
	if err := commitOrHold(stage, err); err != nil {
		t.Fatal(err)
	}
	if inode(r.workspace()+"/program") != program || inode(r.workspace()+"/session/f") != renamed {
		t.Error("the new file was copied, or the renamed one was")
	}
	const linked = `[ program -ef deps/program ]; [ session/object -ef objects/object ]; [ chained -ef objects/chained ]; seq 300000 | cmp - deps/program`
	r.shell(r.workspace(), linked)
	if err := r.rollBack(otherID, UndoOptions{}, commandID); err != nil {
		t.Fatal(err)
	}
	r.wantTree(before, "after the rollback")
	if err := r.rollBack(heldID, UndoOptions{}, otherID); err != nil {
		t.Fatal(err)
	}
	r.shell(r.workspace(), linked)
}
