package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
)

// setUpScript starts each script in $WORK/ws, with its own home and daemon.
func setUpScript(env *testscript.Env) error {
	env.Vars = append(env.Vars, environment(env.WorkDir)...)
	env.Vars = append(env.Vars, "WS="+env.WorkDir+"/ws", "BIN="+binDir(), "GOROOT="+goRoot(), "UID="+strconv.Itoa(os.Geteuid()), "GID="+strconv.Itoa(os.Getegid()))
	env.Cd, env.Values[skipperKey{}], env.Values[shopKey{}] = env.WorkDir+"/ws", env.T(), new(shop)
	env.Defer(func() {
		stop := exec.Command(filepath.Join(binDir(), "clawrun"), "stop")
		stop.Env = environment(env.WorkDir)
		if output, err := stop.CombinedOutput(); err != nil {
			env.T().Fatal(err, string(output))
		}
	})
	return errors.Join(os.MkdirAll(env.Cd, 0o755), os.MkdirAll(env.WorkDir+"/home", 0o755))
}

type scriptReporter struct{ *testscript.TestScript }

func (scriptReporter) Helper() {}

var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"needs":       positive(1, needs),
	"leakpattern": positive(1, setLeakPattern),
	"unpack":      positive(1, unpackBlobs),
	// exits CODE PROGRAM [ARG...] is exec, with the exit status that it must have.
	"exits": positive(2, func(ts *testscript.TestScript, args []string) {
		code := 0
		if err := ts.Exec(args[1], args[2:]...); err != nil {
			exit, is := errors.AsType[*exec.ExitError](err)
			if !is {
				ts.Fatalf("%v", err)
			}
			code = exit.ExitCode()
		}
		if strconv.Itoa(code) != args[0] {
			ts.Fatalf("exit status %d, want %s", code, args[0])
		}
	}),
	// eventually LINE repeats a line of shell until it succeeds.
	"eventually": positive(1, func(ts *testscript.TestScript, args []string) {
		for deadline := time.Now().Add(slowed(30 * time.Second)); ts.Exec("sh", "-c", args[0]) != nil; time.Sleep(slowed(20 * time.Millisecond)) {
			if time.Now().After(deadline) {
				ts.Fatalf("it never succeeded")
			}
		}
	}),
	// lab makes a network for the script alone. inlab runs another there.
	"lab": positive(0, func(ts *testscript.TestScript, _ []string) {
		if _, err := os.Stat(ts.Getenv("CLAWRUN_HOME") + "/run"); err == nil {
			ts.Fatalf("the lab must come first, or the daemon would be on the real network")
		}
		pid, stop := startLab(scriptReporter{ts}, ts.Getenv("WORK"))
		ts.Defer(stop)
		ts.Setenv("LAB", pid)
	}),
	// keep VARIABLE sets it to the last program's output.
	"keep": positive(1, func(ts *testscript.TestScript, args []string) {
		ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
	}),
	// lastop VARIABLE sets it to the newest operation's ID.
	"lastop": positive(1, func(ts *testscript.TestScript, args []string) {
		ts.Check(ts.Exec("clawrun", "log", "--all", "--json", "-n", "1"))
		ops := decode[[]api.Operation](scriptReporter{ts}, ts.ReadFile("stdout"))
		if len(ops) == 0 {
			ts.Fatalf("the log is empty")
		}
		ts.Setenv(args[0], ops[0].ID)
	}),
	// daemon sets $DAEMON, $ADDRESS, $NAMESPACE and, for the first task, $TASK and $INIT.
	"daemon": positive(0, func(ts *testscript.TestScript, _ []string) {
		ts.Check(ts.Exec("clawrun", "status", "--json"))
		status := decode[api.Status](scriptReporter{ts}, ts.ReadFile("stdout"))
		if !status.Running || len(status.Tasks) == 0 {
			ts.Fatalf("no task is running")
		}
		ts.Setenv("DAEMON", strconv.Itoa(status.Daemon.PID))
		ts.Setenv("ADDRESS", status.Containerd.Address)
		ts.Setenv("NAMESPACE", status.Containerd.Namespace)
		ts.Setenv("TASK", status.Tasks[0].ID)
		ts.Setenv("INIT", strconv.Itoa(status.Tasks[0].PID))
	}),
	// remember NAME [DIR] notes every detail of $WS or DIR, and same NAME [DIR] wants them all back.
	"remember": positive(1, func(ts *testscript.TestScript, args []string) {
		tree := describe(scriptReporter{ts}, append(args, ts.Getenv("WS"))[1], treedump.Exact)
		ts.Check(os.WriteFile(ts.Getenv("WORK")+"/"+args[0]+".tree", []byte(tree), 0o644))
	}),
	"same": positive(1, func(ts *testscript.TestScript, args []string) {
		want := ts.ReadFile(ts.Getenv("WORK") + "/" + args[0] + ".tree")
		if difference := treedump.Difference(want, describe(scriptReporter{ts}, append(args, ts.Getenv("WS"))[1], treedump.Exact)); difference != "" {
			ts.Fatalf("the workspace differs:\n%s", difference)
		}
	}),
	// refusal PATTERN wants stderr to be one line of clawrun's, which matches.
	"refusal": positive(1, func(ts *testscript.TestScript, args []string) {
		line := ts.ReadFile("stderr")
		if matches, err := regexp.MatchString(`\Aclawrun: .*`+args[0]+`.*\n\z`, line); err != nil || !matches {
			ts.Fatalf("stderr is not one line that matches (%v)", err)
		}
	}),
}

func positive(leastArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("this command cannot be negated, and takes at least %d arguments", leastArgs)
		}
		run(ts, args)
	}
}
