//go:build guest

package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
	"clawrun/internal/test/guest"
)

// powerShell starts each line that cutPower runs. `generation N` rewrites a tree in a way that
// depends on N alone, and `tree DIR` prints every detail of one. Each ends with a blank line.
var powerShell = `set -e; export PATH=` + guest.Suite + `/bin:$PATH HOME=~/power/home CLAWRUN_HOME=~/power/state
mkdir -p $HOME; cd $HOME/..
generation='rm -rf old; [ ! -d new ] || mv new old; mkdir new; seq $0 4500 | split -l 150 - new/; seq $0 500 >>log; ln -sfn $0 link
	seq $0 300 | split -l 15 - top; find . -exec touch -hd @$0 {} +; echo ran'
tree() { treetest $1 ` + strconv.Itoa(int(treedump.Visible)) + `; echo; }
`

type poweredGuest struct {
	*guest.Machine
	t *testing.T
}

// run returns the paragraphs that a script prints.
func (g poweredGuest) run(script string, args ...any) []string {
	g.t.Helper()
	var stderr bytes.Buffer
	login := g.Login("tester", powerShell+fmt.Sprintf(script, args...))
	login.Stderr = &stderr
	output, err := login.Output()
	if err != nil {
		g.t.Fatalf("%s: %v\n%s%s", script, err, output, &stderr)
	}
	return strings.SplitAfter(string(output), "\n\n")
}

// race commits a generation in one workspace while another is rolled back. Unless delay is
// negative, it cuts the power that long after both have begun. It returns what was acknowledged.
func (g poweredGuest) race(generation int, delay time.Duration) (acknowledged []string, length time.Duration) {
	g.t.Helper()
	login := g.Login("tester", powerShell+fmt.Sprintf(`
		(cd undone; clawrun --op-id-file ../undone.id -- sh -ec "$generation" %[1]d >/dev/null); sync undone.id; tree undone >undone.tree; sync undone.tree .
		(cd answered; clawrun -- sh -ec "$generation" %[1]d >/dev/null)
		{ cd committed; clawrun -- sh -ec "$generation" %[1]d && echo committed; } |
			{ read -r ran; { cd undone; echo begun; rollback $(cat ../undone.id) >/dev/null && echo undone; } & cat; wait; }`, generation))
	var stderr bytes.Buffer
	login.Stderr = &stderr
	stdout, err := login.StdoutPipe()
	if err == nil {
		err = login.Start()
	}
	lines := bufio.NewScanner(stdout)
	if err != nil || !lines.Scan() {
		g.t.Fatalf("the commands did not run: %v, %v\n%s", err, login.Wait(), &stderr)
	}
	begun := time.Now()
	if delay >= 0 {
		time.Sleep(delay)
		g.Cut()
	}
	for lines.Scan() {
		acknowledged, length = append(acknowledged, lines.Text()), time.Since(begun)
	}
	if err := login.Wait(); delay < 0 && len(acknowledged) != 2 {
		g.t.Fatalf("with the power on, only %q succeeded: %v\n%s", acknowledged, err, &stderr)
	}
	return acknowledged, length
}

// cutPower cuts it during a commit and a rollback, and just after another commit has been
// acknowledged. Each tree must then be exactly the old or the new one, as the log says.
func cutPower(t *testing.T, vm *guest.Machine, cuts int) {
	t.Helper()
	g, random, outcomes := poweredGuest{vm, t}, rand.New(rand.NewPCG(1, 2)), map[string]int{}
	g.run(`for dir in committed answered undone; do mkdir $dir; (cd $dir; sh -ec "$generation" 1); done`)
	_, length := g.race(2, -1)
	for generation := 3; generation < 3+cuts; generation++ {
		// The new trees are made in a plain shell, from copies of the old.
		want := g.run(`tree committed; tree undone; for dir in committed answered; do
			rm -rf bare; cp -a $dir bare; (cd bare; sh -ec "$generation" %d >/dev/null); tree bare; done; sync`, generation)
		delay := time.Duration(random.Int64N(int64(length)))
		acknowledged, _ := g.race(generation, delay)
		// The host's speed varies, so a cut that came too late brings the next ones forward.
		if len(acknowledged) == 2 {
			length = delay + time.Millisecond
		}
		if err := vm.Boot(); err != nil {
			t.Fatal(err)
		}
		got := g.run(`clawrun fsck >&2; tree committed; tree undone; tree answered; cat undone.tree
			clawrun log --json -n 10; echo; clawrun show --json $(cat undone.id)`)
		committed := slices.ContainsFunc(decode[[]api.Operation](t, got[4]), func(op api.Operation) bool {
			return op.State == "committed" && path.Base(op.Workspace) == "committed" && slices.Contains(op.Argv, strconv.Itoa(generation))
		})
		undone := decode[api.Operation](t, got[5]).RolledBackBy != ""
		outcome := fmt.Sprintf("committed %t, undone %t, acknowledged %q", committed, undone, acknowledged)
		outcomes[outcome]++
		if slices.Contains(acknowledged, "committed") && !committed || slices.Contains(acknowledged, "undone") && !undone {
			t.Fatalf("the log has lost what was acknowledged: %s\n%s", outcome, got[4])
		}
		if committed {
			want[0] = want[2]
		}
		if !undone {
			want[1] = got[3]
		}
		for i, tree := range []string{want[0], want[1], want[3]} {
			if difference := treedump.Difference(tree, got[i]); difference != "" {
				t.Fatalf("%s: tree %d is wrong:\n%s", outcome, i, difference)
			}
		}
	}
	t.Log(outcomes)
}
