package e2e

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"clawrun/internal/base/treedump"
)

// seeded runs a property from a fixed seed, unless -rapid.seed gives another.
func seeded(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// check runs a property in a workspace, and in an unconfined copy, which start as the same random tree.
func check(t *testing.T, property func(*rapid.T, machine)) {
	t.Helper()
	m := newMachine(t)
	m.run(t, "mkdir", m.unconfined().workspace)
	seeded(t, func(t *rapid.T) {
		start := drawCalls(t, "start", 15, 40)
		for _, side := range []machine{m, m.unconfined()} {
			side.run(t, "sh", "-c", "chmod -R u+rwX . && find . -mindepth 1 -delete")
			side.run(t, "fscalls", start...)
		}
		property(t, m)
	})
}

// Staged or live, each call has the outcome that it has bare, and the workspace
// becomes what the command saw. Rolling back in reverse passes through every earlier tree.
func TestCommitAndRollbackAreExact(t *testing.T) {
	check(t, func(t *rapid.T, m machine) {
		var ids, trees []string
		for range rapid.IntRange(1, 3).Draw(t, "commands") {
			trees = append(trees, m.tree(t))
			argv := append([]string{"fscalls"}, drawCalls(t, "calls", 1, 20)...)
			id, output := m.confinedAs(t, rapid.SampledFrom(modes).Draw(t, "mode"), argv...)
			bare := powerless(argv...)
			if difference := treedump.Difference(withoutTimes(withoutLinkCounts(m.unconfined().run(t, bare[0], bare[1:]...))), withoutTimes(withoutLinkCounts(output))); difference != "" {
				t.Fatalf("the calls came out otherwise than bare:\n%s", difference)
			}
			_, seen, _ := strings.Cut(output, "\n\n")
			if difference := treedump.Difference(seen, describe(t, m.workspace, treedump.Visible)); difference != "" {
				t.Fatalf("the workspace is not what the command saw:\n%s", difference)
			}
			ids = append(ids, id)
		}
		last := describe(t, m.workspace, treedump.Visible)
		var rollbacks []string
		for i, id := range slices.Backward(ids) {
			rollbacks = append(rollbacks, m.rollBack(t, id))
			// A file that a standing command unlinked has one more link, in the store.
			if difference := treedump.Difference(withoutLinkCounts(trees[i]), withoutLinkCounts(m.tree(t))); difference != "" {
				t.Fatalf("the workspace is wrong after rolling back command %d:\n%s", i, difference)
			}
		}
		m.wantTree(t, trees[0], "after rolling everything back")
		for _, id := range slices.Backward(rollbacks) {
			if id != "" {
				m.rollBack(t, id)
			}
		}
		if difference := treedump.Difference(last, describe(t, m.workspace, treedump.Visible)); difference != "" {
			t.Fatalf("the workspace is wrong after redoing everything:\n%s", difference)
		}
	})
}

func withoutTimes(tree string) string {
	return regexp.MustCompile(` mtime=\{.*?\}`).ReplaceAllString(tree, "")
}

func withoutLinkCounts(tree string) string {
	return regexp.MustCompile(` links=\d+`).ReplaceAllString(tree, "")
}

// git applies the patch to a copy of the old tree, and gets the files of the new one.
func TestGitAppliesEveryDiff(t *testing.T) {
	const files = `find . \( -type f -printf '%p %M\n' -exec cksum {} + \) -o \( -type l -printf '%p %l\n' \) | sed -E 's/ -..(.).{6}$/ \1/; s/ s$/ x/' | sort`
	check(t, func(t *rapid.T, m machine) {
		m.run(t, "sh", "-c", "chmod -R u+rwX . && find . -type p -delete && find . -mindepth 1 -type d -empty -delete && rm -rf ../copy && cp -R . ../copy")
		text := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\r\n", "\xff\n", "\n", "-- d", " "}), 0, 30)
		before, after := strings.Join(text.Draw(t, "before"), ""), strings.Join(text.Draw(t, "after"), "")
		m.run(t, "sh", "-c", `printf %s "$1" | tee "some text" >"../copy/some text"`, "sh", before)
		id, _ := m.confined(t, append([]string{"sh", "-c", `printf %s "$1" >"some text"; shift; fscalls "$@"`, "sh", after}, drawCalls(t, "calls", 1, 15)...)...)
		copied := machine{m.dir, m.dir + "/copy"}
		copied.run(t, "sh", "-ec", "clawrun diff $1 >../patch; git apply --allow-empty --whitespace=nowarn ../patch", "sh", id)
		if want, got := m.run(t, "sh", "-c", files), copied.run(t, "sh", "-c", files); want != got {
			t.Fatalf("the patched copy differs:\n%s", treedump.Difference(want, got))
		}
	})
}

// kinds makes each kind of thing at the path $1, with $2 to tell one from another.
var kinds = map[string]string{
	"nothing":        `:`,
	"file":           `echo $2 >"$1"`,
	"empty-file":     `: >"$1"`,
	"locked-file":    `echo $2 >"$1"; setfattr -n user.$2 -v 1 "$1"; chmod 000 "$1"`,
	"setuid-file":    `echo $2 >"$1"; chmod 4755 "$1"`,
	"sparse-file":    `truncate -s 5M "$1"; echo $2 >>"$1"; truncate -s 9M "$1"`,
	"hard-link":      `echo $2 >"$1.$2"; ln "$1.$2" "$1"`,
	"symlink":        `ln -s "../$2" "$1"`,
	"fifo":           `mkfifo "$1"`,
	"socket":         `python3 -SIc 'import os, sys; os.mknod(sys.argv[1], 0o140600)' "$1"`,
	"empty-dir":      `mkdir "$1"`,
	"dir":            `mkdir -p "$1/sub"; echo $2 >"$1/sub/$2"; echo $2 >"$1/both"; setfacl -d -m o::- "$1"`,
	"read-only-dir":  `mkdir -p "$1/sub"; echo $2 >"$1/sub/$2"; chmod 555 "$1/sub" "$1"`,
	"unreadable-dir": `mkdir -p "$1/sub"; chmod 000 "$1"`,
}

func TestEveryKindOverEveryKind(t *testing.T) {
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) { everyKindOverEveryKind(t, mode) })
	}
}

func everyKindOverEveryKind(t *testing.T, mode string) {
	t.Helper()
	var prepare, change strings.Builder
	for old, makeOld := range kinds {
		for replacement, makeNew := range kinds {
			name := fmt.Sprintf("'%s\n\xfe%s'", old, replacement)
			fmt.Fprintf(&prepare, "set -- %s old; %s\n", name, makeOld)
			fmt.Fprintf(&change, "set -- %s new; if [ -d \"$1\" ]; then chmod -R u+rwX \"$1\"; fi; rm -rf \"$1\"; %s\n", name, makeNew)
		}
	}
	m, bare := newMachine(t), newMachine(t)
	m.run(t, "sh", "-ec", prepare.String())
	bare.run(t, "sh", "-ec", prepare.String()+change.String())
	before := m.tree(t)

	id, _ := m.confinedAs(t, mode, "sh", "-ec", change.String())
	after := describe(t, m.workspace, treedump.Visible)
	if difference := treedump.Difference(withoutTimes(describe(t, bare.workspace, treedump.Visible)), withoutTimes(after)); difference != "" {
		t.Fatalf("the workspace differs from a plain shell's:\n%s", difference)
	}
	redo := m.rollBack(t, id)
	m.wantTree(t, before, "after the rollback")
	m.rollBack(t, redo)
	if difference := treedump.Difference(after, describe(t, m.workspace, treedump.Visible)); difference != "" {
		t.Fatalf("the workspace is wrong after the redo:\n%s", difference)
	}
}

func diskUsage(t reporter, m machine, dir string) int64 {
	t.Helper()
	var bytes int64
	if _, err := fmt.Sscan(m.run(t, "du", "-sB1", dir), &bytes); err != nil {
		t.Fatalf("%v", err)
	}
	return bytes
}

// withGoTree fills the workspace with a copy of the Go toolchain.
func withGoTree(t testing.TB) machine {
	t.Helper()
	m := newMachine(t)
	m.run(t, "sh", "-ec", `cp -R --preserve=mode,timestamps "$1/." .; chmod -R u+w .`, "sh", goRoot())
	return m
}

// awaitTidying returns when the daemon has let go of what was removed, and only its blobs are left.
func (m machine) awaitTidying(t testing.TB) {
	t.Helper()
	m.run(t, "timeout", "120", "sh", "-c", `while [ -n "$(ls "$CLAWRUN_HOME/store/layers")" ]; do sleep 0.1; done`)
}

func TestGoTreeComesBackFromUnderHalfItsSize(t *testing.T) {
	m := withGoTree(t)
	before := m.tree(t)
	var size int64
	for _, match := range regexp.MustCompile(` size=(\d+)`).FindAllStringSubmatch(before, -1) {
		bytes, _ := strconv.ParseInt(match[1], 10, 64)
		size += bytes
	}
	if files := strings.Count(before, " size="); files < 10_000 {
		t.Fatalf("the Go tree has only %d files", files)
	}

	id, _ := m.confined(t, "find", ".", "-mindepth", "1", "-maxdepth", "1", "-exec", "rm", "-rf", "{}", "+")
	if left := m.run(t, "ls", "-A"); left != "" {
		t.Fatalf("rm left %s", left)
	}
	m.awaitTidying(t)
	if stored := diskUsage(t, m, m.state()); stored >= size/2 {
		t.Errorf("the state directory takes %d bytes for %d bytes of files", stored, size)
	}
	m.run(t, "clawrun", "stop") // so that the rollback has nothing but the disk
	m.rollBack(t, id)
	m.wantTree(t, before, "after the rollback")
}
