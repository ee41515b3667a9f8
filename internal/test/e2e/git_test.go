package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"pgregory.net/rapid"

	"clawrun/internal/api"
)

// withNewestGit returns a PATH on which conda-forge's git comes before the system's.
func withNewestGit(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(binDir(), "newest-git")
	if _, err := os.Stat(dir); err != nil {
		cannotRun(t, t.Name(), "the newest git, which micromamba installs")
	}
	return "PATH=" + dir + ":" + binDir() + ":" + systemPath
}

// TestScripts runs these with the system's git.
func TestNewestGitScripts(t *testing.T) {
	path := withNewestGit(t)
	for _, layout := range []struct{ refs, hash, scripts string }{
		{"files", "sha1", "rollback_git git_refs git_index git_worktrees"},
		{"reftable", "sha1", "git_refs git_worktrees"},
		{"reftable", "sha256", "git_refs git_index git_words"},
	} {
		t.Run(layout.refs+"-"+layout.hash, func(t *testing.T) {
			params := testscript.Params{WorkdirRoot: scratchDir(t), Cmds: scriptCommands, RequireExplicitExec: true}
			for name := range strings.FieldsSeq(layout.scripts) {
				params.Files = append(params.Files, filepath.Join(suite, "script", name+".txtar"))
			}
			params.Setup = func(env *testscript.Env) error {
				err := setUpScript(env)
				env.Vars = append(env.Vars, path, "GIT_DEFAULT_REF_FORMAT="+layout.refs, "GIT_DEFAULT_HASH="+layout.hash)
				return err
			}
			testscript.Run(t, params)
		})
	}
}

// gitWork is what people do to a repository. $1 is new each time, and any of it may fail.
var gitWork = []string{
	`echo $1 >f; git commit -qam $1`, `mkdir -p d; echo $1 >d/$1; git add d; git commit -qm $1`, `echo $1 >>g; git commit -qam $1 --amend`,
	`echo $1 >staged$1; git add staged$1`, `git checkout -qb branch$1`, `git checkout -q main`, `git checkout -q --detach HEAD~`,
	`git reset -q --hard HEAD~`, `git tag -am $1 tag$1`, `echo $1 >>f; git stash -q`, `git stash drop -q`,
	`git merge -q --no-edit $(git for-each-ref --format='%(refname)' refs/heads | head -1)`,
	`git branch -qD $(git for-each-ref --format='%(refname:short)' refs/heads | head -1)`,
	`git gc -q`, `git reflog expire --expire=now --all; git gc -q --prune=now`, `git repack -qd`, `git pack-refs --all`, `git pack-refs --all --no-prune`,
	`git commit-graph write --reachable`, `git commit-graph write --reachable --split`, `git multi-pack-index write`, `git worktree add -q tree$1`,
	`git branch -m a a/b || git branch -m a/b a`, `for t in tree*; do git -C $t commit -q --allow-empty -m $1; done`,
	`git update-index --split-index`, `git update-index -q --refresh; git sparse-checkout set --sparse-index d`,
}

// newerGitWork is what the system's git may be too old for.
var newerGitWork = []string{
	`git refs migrate --ref-format=reftable || git refs migrate --ref-format=files`, `git repack -qd; git multi-pack-index write --incremental`, `git maintenance run --quiet`,
}

var rollbackOptions = []string{
	"", "", "", "--merge", "--force", "--force", "--force", "--to", "--force --to",
	"--force --except .git/refs", "--force --except .git/objects", "--force --except .git/index", "--force --except .git/config",
}

// Whatever is done to a repository, inside or outside, no rollback leaves it failing git fsck,
// and that of one operation moves just the refs that the operation moved.
func TestNoRollbackBreaksARepository(t *testing.T) {
	t.Run("system", func(t *testing.T) {
		t.Parallel()
		checkRollbacks(t, "PATH="+systemPath, gitWork, "", "--object-format=sha256")
	})
	t.Run("newest", func(t *testing.T) {
		t.Parallel()
		checkRollbacks(t, withNewestGit(t), slices.Concat(gitWork, newerGitWork), "--ref-format=reftable", "--ref-format=files", "--ref-format=reftable --object-format=sha256")
	})
}

// refListing has a repository's refs by their names.
type refListing map[string]string

func checkRollbacks(t *testing.T, path string, work []string, layouts ...string) {
	t.Helper()
	m, outcomes := newMachine(t), map[string]int{}
	shell := func(line string, args ...string) []string {
		return append([]string{path, "sh", "-c", line, "sh"}, args...)
	}
	for _, layout := range layouts {
		m.run(t, "env", shell(`set -e; git init -qb main --template= $1 "../start$1"; cd "../start$1"; git config maintenance.auto false; git config core.fsync none
			git config splitIndex.sharedIndexExpire now; mkdir out; echo 0 >out/h
			for i in 1 2; do echo $i >f; echo $i >g; git add .; git commit -qm $i; done; git branch a`, layout)...)
	}
	seeded(t, func(t *rapid.T) {
		m.run(t, "sh", "-ec", `find . -mindepth 1 -delete; cp -a "../start$0/." .`, pick(t, "layout", layouts))
		listRefs := func() refListing {
			refs := refListing{}
			for line := range strings.Lines(m.run(t, "env", shell(`git --git-dir=.git for-each-ref --format='%(refname) %(objectname)' refs/heads refs/tags`)...)) {
				name, id, _ := strings.Cut(line, " ")
				refs[name] = id
			}
			return refs
		}
		var ids []string
		now, sides, migrated := listRefs(), map[string][2]refListing{}, false
		for step, kind := range rapid.SliceOfN(uniform(8), 8, 12).Draw(t, "steps") {
			before, id := now, ""
			if kind < 5 || len(ids) == 0 {
				line := pick(t, "work", work)
				argv := shell("exec 2>&1; "+line+"; exit 0", fmt.Sprint(step))
				if t.Log(kind, line); kind == 0 {
					m.run(t, "env", argv...)
				} else {
					id, _ = m.confinedAs(t, modes[kind%2], append([]string{"env"}, argv...)...)
				}
				now, migrated = listRefs(), migrated || line == newerGitWork[0]
			} else {
				options, target := pick(t, "options", rollbackOptions), pick(t, "operation", ids)
				// With a sparse index, git itself can leave a repository that fails.
				if m.command("env", shell(`! grep -qs sparse .git/config.worktree || git fsck`)...).Run() != nil {
					outcomes["unsound already"]++
					return
				}
				result := m.tryRollback(t, outcomes, append(strings.Fields(options), target)...)
				if result.Result == api.RollbackDone {
					id = result.ID
					m.run(t, "env", shell(`set -e; git --git-dir=.git fsck --no-dangling; git status --short; git worktree list; git stash list`)...)
				}
				if now = listRefs(); id != "" && !migrated && len(strings.Fields(options)) < 2 && options != "--to" {
					if want := takenBack(before, sides[target]); !maps.Equal(now, want) {
						t.Fatalf("the refs are\n%v, and should be\n%v", now, want)
					}
				}
			}
			if id != "" {
				ids, sides[id] = append(ids, id), [2]refListing{before, now}
			}
		}
	})
	if t.Log(outcomes); outcomes["0 rolled_back"] == 0 || outcomes["1 "] == 0 {
		t.Error("some outcomes never came up")
	}
}

// takenBack returns the refs, with those that differ between an operation's two sides as it found them.
func takenBack(refs refListing, sides [2]refListing) refListing {
	want := maps.Clone(refs)
	for _, side := range sides {
		for name := range side {
			if sides[0][name] != sides[1][name] {
				want[name] = sides[0][name]
			}
		}
	}
	// Force removes a later ref that would be a directory of one that comes back, or the other way round.
	maps.DeleteFunc(want, func(name, id string) bool {
		return id == "" || sides[0][name] == sides[1][name] && slices.ContainsFunc(slices.Collect(maps.Keys(sides[0])), func(back string) bool {
			return sides[0][back] != sides[1][back] && (strings.HasPrefix(name, back+"/") || strings.HasPrefix(back, name+"/"))
		})
	})
	return want
}

// tryRollback counts the outcome of one that may be refused, and must not fail.
func (m machine) tryRollback(t *rapid.T, outcomes map[string]int, args ...string) api.RolledBack {
	command := m.command("rollback", append([]string{"--json"}, args...)...)
	output, _ := command.Output()
	result := decode[api.RolledBack](t, string(output))
	outcomes[fmt.Sprint(command.ProcessState.ExitCode(), " ", result.Result)]++
	// It is bad usage to name a path that the operation did not change.
	if t.Log(args, strings.Join(strings.Fields(string(output)), " ")); command.ProcessState.ExitCode() > 2 || command.ProcessState.ExitCode() == 2 && !slices.Contains(args, "--path") {
		t.Fatalf("the rollback failed")
	}
	return result
}
