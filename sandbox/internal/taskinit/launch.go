package taskinit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"clawrun/internal/ipc"
	"clawrun/internal/safefs"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/spawn"
)

// serve runs one command for the daemon.
func (t *task) serve(daemon *ipc.Conn[protocol.Report, protocol.Order]) {
	defer daemon.Close()
	order, passed, err := daemon.Receive()
	if err != nil || order.Launch == nil {
		ipc.CloseAll(passed)
		return
	}
	files := &descriptors{owned: passed, terminal: -1}
	var p *process
	if err = files.arrange(order.Launch.Command); err == nil {
		p, err = t.launch(order.Launch, files)
	}
	ipc.CloseAll(files.owned)
	if err != nil {
		ipc.CloseAll(files.master)
		_ = daemon.Send(protocol.Report{Error: err.Error()})
		return
	}
	_ = daemon.Send(protocol.Report{}, files.master...)
	ipc.CloseAll(files.master)
	signals := make(chan syscall.Signal)
	go func() {
		defer close(signals)
		for {
			order, _, err := daemon.Receive()
			if err != nil {
				return
			}
			signals <- order.Signal
		}
	}()
	exit := p.wait(signals)
	_ = daemon.Send(protocol.Report{Exit: &exit})
	daemon.Close()
	for range signals { //nolint:revive // drained, so that the receiver ends
	}
}

func (t *task) launch(launch *protocol.Launch, files *descriptors) (*process, error) {
	spec := launch.Command
	if len(spec.Argv) == 0 {
		return nil, errors.New("there is no command to run")
	}
	spec.Env = t.withScratchDirs(spec)
	p := &process{source: mountSource(launch.ID)}
	program, err := t.fork(p, launch, spec, files)
	if err != nil {
		return nil, err
	}
	err = program.Outcome()
	if failed, is := errors.AsType[spawn.ExecError](err); is {
		p.notStarted = execFailure(spec.Argv[0], failed.Errno)
	} else if err != nil {
		p.wait(nil)
		return nil, err
	}
	return p, nil
}

func (t *task) fork(p *process, launch *protocol.Launch, spec command.Spec, files *descriptors) (*spawn.Program, error) {
	t.forking.Lock()
	defer t.forking.Unlock()
	mount, place, err := t.newMount(launch)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(mount) }()
	if p.unmounted, err = t.mounts.watch(mount); err != nil {
		return nil, err
	}
	program, err := spawn.New(slices.Max(slices.Concat([]int{2}, files.owned, slices.Collect(maps.Keys(files.byNumber)))))
	if err != nil {
		return nil, err
	}
	program.Attach(mount, place)
	program.JoinUserNamespace(t.userNamespace)
	program.NewSession(files.terminal)
	program.KeepOnly(files.byNumber)
	program.DropPrivileges(t.lastCapability)
	program.Chdir(spec.Dir)
	program.Umask(spec.Umask)
	for resource, limit := range spec.Limits {
		// A hard limit cannot be raised, so the daemon's bounds the caller's.
		var own syscall.Rlimit
		if syscall.Getrlimit(resource, &own) == nil {
			program.Limit(resource, syscall.Rlimit{Cur: min(limit.Cur, own.Max), Max: min(limit.Max, own.Max)})
		}
	}
	program.ResetSignals(spec.Ignored)
	program.Exec(searchPath(spec), spec.Argv, spec.Env)
	if p.pid, p.exited, err = t.children.fork(program, unix.CLONE_NEWNS); err != nil {
		return nil, fmt.Errorf("cannot start a process: %w", err)
	}
	return program, nil
}

func lookupEnv(env []string, name string) (string, int) {
	for i, variable := range env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value, i
		}
	}
	return "", -1
}

// withScratchDirs makes the directories that the caller counts on and that the
// task's own /tmp and /run lack. It returns the environment, in which a TMPDIR
// that would be read-only has become /tmp.
func (t *task) withScratchDirs(spec command.Spec) []string {
	inWorkspace := func(dir string) bool { return t.Workspace != "" && safefs.Within(dir, t.Workspace) }
	temp, tempAt := lookupEnv(spec.Env, "TMPDIR")
	runtimeDir, _ := lookupEnv(spec.Env, "XDG_RUNTIME_DIR")
	for _, dir := range []string{spec.Dir, path.Clean(temp), path.Clean(runtimeDir)} {
		if !inWorkspace(dir) {
			_ = provide(dir) // the command finds out, as in a plain shell
		}
	}
	if path.IsAbs(temp) && !inWorkspace(path.Clean(temp)) && errors.Is(unix.Access(temp, unix.W_OK), unix.EROFS) {
		spec.Env[tempAt] = "TMPDIR=/tmp"
	}
	return spec.Env
}

func searchPath(spec command.Spec) []string {
	name := cmp.Or(spec.Program, spec.Argv[0])
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	dirs, at := lookupEnv(spec.Env, "PATH")
	if at < 0 {
		dirs = "/usr/local/bin:/usr/bin:/bin"
	}
	var paths []string
	for dir := range strings.SplitSeq(dirs, ":") {
		if dir == "" {
			dir = "."
		}
		paths = append(paths, dir+"/"+name)
	}
	return paths
}

func execFailure(name string, errno syscall.Errno) *command.Exit {
	if errno != unix.ENOENT {
		return &command.Exit{Code: 126, Problem: fmt.Sprintf("cannot execute %q: %v; check that it is a program and has its execute bit", name, errno)}
	}
	if scratch := protocol.ScratchDirOf(name); scratch != "" {
		return &command.Exit{Code: 127, Problem: fmt.Sprintf("%q: not found; commands have their own %s, so copy it into the workspace", name, scratch)}
	}
	return &command.Exit{Code: 127, Problem: fmt.Sprintf("%q: command not found; check its name and PATH, or use -c for a line of shell", name)}
}
