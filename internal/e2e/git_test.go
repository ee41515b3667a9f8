package e2e

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"clawrun/internal/wire"
)

// gitWork is what people do to a repository. $1 is new each time, and any of it may fail.
var gitWork = []string{
	`echo $1 >f; git commit -qam $1`, `mkdir -p d; echo $1 >d/$1; git add d; git commit -qm $1`, `echo $1 >>g; git commit -qam $1 --amend`,
	`echo $1 >staged$1; git add staged$1`, `git checkout -qb branch$1`, `git checkout -q main`, `git checkout -q --detach HEAD~`,
	`git reset -q --hard HEAD~`, `git tag -am $1 tag$1`, `echo $1 >>f; git stash -q`, `git stash drop -q`,
	`git merge -q --no-edit $(git for-each-ref --format='%(refname)' refs/heads | head -1)`,
	`git branch -qD $(git for-each-ref --format='%(refname:short)' refs/heads | head -1)`,
	`git gc -q`, `git reflog expire --expire=now --all; git gc -q --prune=now`, `git repack -qd`, `git pack-refs --all`,
	`git commit-graph write --reachable`, `git multi-pack-index write`, `git worktree add -q tree$1`,
}

// Whatever is done to a repository, inside or outside, no rollback leaves it failing git fsck.
func TestNoRollbackBreaksARepository(t *testing.T) {
	m, outcomes := newMachine(t), map[string]int{}
	m.run(t, "sh", "-ec", `git init -qb main --template= ../start; cd ../start; git config maintenance.auto false; git config core.fsync none
		for i in 1 2; do echo $i >f; echo $i >g; git add .; git commit -qm $i; done`)
	seeded(t, func(t *rapid.T) {
		m.run(t, "sh", "-ec", "find . -mindepth 1 -delete; cp -a ../start/. .")
		var ids []string
		for step, kind := range rapid.SliceOfN(uniform(8), 8, 12).Draw(t, "steps") {
			if kind < 5 || len(ids) == 0 {
				argv := []string{"sh", "-c", "exec 2>&1; " + pick(t, "work", gitWork) + "; exit 0", "sh", fmt.Sprint(step)}
				if t.Log(kind, argv); kind == 0 {
					m.run(t, argv[0], argv[1:]...)
				} else {
					id, _ := m.confinedAs(t, modes[kind%2], argv...)
					ids = append(ids, id)
				}
				continue
			}
			args := append(strings.Fields(pick(t, "options", []string{"", "", "--force", "--force", "--to", "--force --except .git/refs", "--force --except .git/objects"})), pick(t, "operation", ids))
			command := m.command("rollback", append([]string{"--json"}, args...)...)
			output, _ := command.Output()
			result := decode[wire.RolledBack](t, string(output))
			outcomes[fmt.Sprint(command.ProcessState.ExitCode(), " ", result.Result)]++
			if t.Log(args, strings.Join(strings.Fields(string(output)), " ")); command.ProcessState.ExitCode() > 1 {
				t.Fatalf("the rollback failed")
			} else if result.Result == wire.RollbackDone {
				ids = append(ids, result.ID)
				m.run(t, "git", "--git-dir=.git", "fsck", "--no-dangling")
			}
		}
	})
	if t.Log(outcomes); outcomes["0 rolled_back"] == 0 || outcomes["1 "] == 0 {
		t.Error("some outcomes never came up")
	}
}
