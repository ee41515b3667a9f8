package verbs

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// approveSudo has the user confirm a line with sudo, and runs it on their terminal. refusal is the daemon's first answer.
func (a *app) approveSudo(daemon client.Client, approve api.Approve, refusal *api.Failure) (decided, error) {
	plan := refusal.Sudo
	if !client.IsTerminal(0) || !client.IsTerminal(2) {
		return decided{}, refusal
	}
	_ = a.out.Flush()                                   // The last flush reports a failure.
	_ = unix.IoctlSetInt(0, unix.TCFLSH, unix.TCIFLUSH) // What was typed before the line was shown is no answer to it.
	fmt.Fprint(os.Stderr, sudoWarning(plan), "Type yes to run it unconfined: ")
	if answer, _ := bufio.NewReader(os.Stdin).ReadString('\n'); !strings.EqualFold(strings.TrimSpace(answer), "yes") {
		return decided{}, api.Fail(api.Held, "%[1]s stays held, and nothing has run; `clawrun reject %[1]s` discards it", plan.ID)
	}
	// The password comes first, so that no file can change unnoticed while sudo waits for it.
	validate := outsideCommand(plan, plan.Sudo, "-v")
	validate.Dir = "/"
	if err := validate.Run(); err != nil {
		return decided{}, api.Fail(api.Denied, "%[1]s stays held, and nothing has run: `sudo -v` failed (%[2]v); try again, or run `clawrun reject %[1]s`", plan.ID, err)
	}
	running, err := safefs.Lock(daemon.Home.SudoLock(plan.ID), time.Second)
	if err != nil {
		return decided{}, api.Fail(api.Held, "did not run %[1]s here, since another approval of it may be under way (%[2]v); see `clawrun show %[1]s`", plan.ID, err)
	}
	defer func() { _ = running.Close() }()
	approve.Ref, approve.Confirmed = api.Ref{Prefix: plan.ID}, plan
	if _, err := a.askDecision(daemon, api.Request{Approve: &approve}); err != nil {
		return decided{}, err
	}
	// These signals end the line, and this process stays to record that.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGPIPE)
	defer signal.Stop(signals)
	ended := runOutside(plan)
	reply, err := a.ask(daemon, api.Request{SudoEnded: &ended})
	if err != nil {
		return decided{}, err
	}
	_ = os.Remove(running.Name()) // A file that stays does no harm.
	if !a.json {
		fmt.Fprintf(a.out, "Ran %s outside the sandbox: exit status %d. It cannot be undone.\n", plan.ID, ended.Code)
	}
	return decided{Operation: reply.Operations[0]}, nil
}

func sudoWarning(plan *api.SudoPlan) string {
	var text strings.Builder
	fmt.Fprintf(&text, "This runs UNCONFINED, outside the sandbox and with your sudo. It CANNOT BE UNDONE.\nIn %s, bash will run:\n", exactly(plan.Dir))
	fmt.Fprintf(&text, "\n    %s\n\n", exactly(plan.Line))
	if exactly(plan.Line) != plan.Line {
		fmt.Fprintf(&text, "It is shown in quotes, with \\n for a new line, and other special characters escaped. It has %d bytes.\n", len(plan.Line))
	}
	if len(plan.Others) > 0 {
		text.WriteString("These parts do not start with sudo. They run unconfined too, as you, with your files and keys:\n")
		for _, other := range plan.Others {
			fmt.Fprintf(&text, "    %s\n", exactly(other))
		}
	}
	if plan.ReadsMore {
		text.WriteString("It may run code that is not shown here, from the network or from files that the agent wrote.\n")
	}
	return text.String()
}

// exactly returns plain text as it is, and other text in bash's $'...' quotes, so that no two texts look the same.
func exactly(text string) string {
	unclear := func(r rune) bool { return r > unicode.MaxASCII && !unicode.Is(unicode.Han, r) }
	// A long run of spaces could push the start of the line off the screen.
	const padding = "        "
	if display.Harmless(text) == text && !strings.ContainsFunc(text, unclear) && !strings.HasPrefix(text, "$'") && !strings.Contains(text, padding) {
		return text
	}
	var quoted strings.Builder
	for _, r := range display.Harmless(strings.NewReplacer(`\`, `\\`, `'`, `\'`, padding, `\x20`+padding[1:]).Replace(text)) {
		if unclear(r) {
			fmt.Fprintf(&quoted, `\U%08x`, r)
		} else {
			quoted.WriteRune(r)
		}
	}
	return "$'" + quoted.String() + "'"
}

// outsideCommand passes on only a few of the user's variables, since others may lead into the workspace, as BASH_ENV can.
func outsideCommand(plan *api.SudoPlan, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Env = plan.Dir, []string{"PATH=" + plan.SearchPath}
	for _, name := range plan.Variables {
		if value, set := os.LookupEnv(name); set {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stderr, os.Stderr
	return command
}

func runOutside(plan *api.SudoPlan) api.SudoEnded {
	output := &recording{terminal: os.Stderr}
	line := outsideCommand(plan, plan.Shell, "--noprofile", "--norc", "-c", "--", plan.Line)
	line.Stdout, line.Stderr = output, output
	line.WaitDelay = time.Second // A service that it starts may keep the output open.
	code := shell.ExitFailed
	if err := line.Run(); line.ProcessState == nil {
		fmt.Fprintf(output, "clawrun: it did not start: %v\n", err)
	} else if status := line.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		code = 128 + int(status.Signal())
	} else {
		code = status.ExitStatus()
	}
	return api.SudoEnded{ID: plan.ID, Code: code, Output: output.last, Cut: output.cut}
}

// recording shows a line's output, and keeps the end of it.
type recording struct {
	terminal io.Writer
	last     []byte
	cut      bool
}

func (r *recording) Write(data []byte) (int, error) {
	_, _ = r.terminal.Write(data) // The line goes on if the terminal has gone.
	if r.last = append(r.last, data...); len(r.last) > api.MostSudoOutput {
		r.last, r.cut = r.last[len(r.last)-api.MostSudoOutput:], true
	}
	return len(data), nil
}

func (a *app) printSudoOutput(op api.Operation) {
	if op.Sudo == nil {
		return
	}
	for line := range strings.Lines(op.Sudo.Output) {
		fmt.Fprintln(a.out, display.Harmless(strings.TrimRight(line, "\r\n")))
	}
}

// printSudo adds to an operation's fields what is known of its line with sudo.
func printSudo(op api.Operation, field func(name, value string)) {
	if op.Sudo == nil {
		return
	}
	field("undo", "a line with sudo runs outside the sandbox, and cannot be undone")
	label := "output"
	for line := range strings.Lines(op.Sudo.Output) {
		if line = strings.TrimRight(line, "\r\n"); line != "" {
			field(label, line)
			label = ""
		}
	}
}
