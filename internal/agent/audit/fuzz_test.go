package audit

import (
	"testing"

	"clawrun/internal/agent/transcript"
	"clawrun/profiles"
)

func FuzzLine(f *testing.F) {
	for _, seed := range []string{
		"mkdir a; cd a; git clone u; cp b c >d; rm -r a", "find . -name x -delete; git branch -D e; git checkout -b f; git worktree add g",
		`sudo find -delete -name; clawrun -c 'mv a /tmp'; mktemp -d; tar -C`, `echo ${x@Q"z"} >a`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		step := &Step{}
		step.Use = transcript.Use{Line: line}
		if newMemory(profiles.Policy{}).judge(step, "/w"); step.Level != "" && step.Reason == "" {
			t.Fatal("a risk has no reason")
		}
	})
}
