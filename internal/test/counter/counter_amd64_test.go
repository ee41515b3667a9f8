package counter

import (
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCountsFollowTheWork(t *testing.T) {
	work := t.TempDir() + "/work"
	build := exec.Command("go", "build", "-trimpath", "-o", work, "./testdata/work")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	tracer, err := New()
	if err != nil {
		t.Fatal(err)
	}
	count := func(args ...string) (instructions, calls int) {
		counts, err := tracer.Run(exec.Command(work, args...), "work")
		if err != nil {
			t.Fatal(err)
		}
		return counts["work"].Instructions["main"], counts["work"].Calls[unix.SYS_GETPPID]
	}
	// A function starts again when it is preempted, which adds a few instructions.
	const steps, slack = 100_000, 1000
	base, _ := count("0", "0")
	once, _ := count("100000", "0")
	each := (once - base + slack) / steps
	if each < 5 || each > 20 {
		t.Fatalf("a step of the loop took %d instructions", each)
	}
	for _, args := range [][]string{{"300000", "7"}, {"300000", "7", "in a child"}} {
		instructions, calls := count(args...)
		if want := base + 3*steps*each; instructions < want-slack || instructions > want+slack || calls != 7 {
			t.Errorf("%q took %d instructions and %d calls, want %d and 7", args, instructions, calls, want)
		}
	}
	if _, err := tracer.Run(exec.Command(work), "work"); err == nil {
		t.Error("a command that panicked was counted")
	}
}
