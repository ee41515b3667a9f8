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
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/spawn"
	"clawrun/sandbox/internal/supervisor"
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
	if err = files.arrange(order.Launch); err == nil {
		p, err = t.launch(order.Launch, files)
	}
	ipc.CloseAll(files.owned)
	if err != nil {
		ipc.CloseAll(files.master)
		_ = daemon.Send(protocol.Report{Error: err.Error()})
		return
	}
	handed := slices.Concat(p.handed, files.master)
	_ = daemon.Send(protocol.Report{}, handed...)
	ipc.CloseAll(handed)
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
	report := func(report protocol.Report) { _ = daemon.Send(report) }
	exit := p.wait(signals, report)
	if !exit.Quiescent {
		report(protocol.Report{Exit: &exit})
		if !p.ending {
			p.outlive(signals)
		}
		exit.Quiescent = p.endsWithin(0)
	}
	report(protocol.Report{Exit: &exit, Last: true})
	daemon.Close()
	for range signals { //nolint:revive // Draining the channel lets the receiving goroutine end.
	}
}

func (t *task) launch(launch *protocol.Launch, files *descriptors) (*process, error) {
	spec := launch.Command
	if len(spec.Argv) == 0 {
		return nil, errors.New("there is no command to run")
	}
	provideScratchDirs(launch)
	// A process substitution can finish just after the command, and its writes belong to that command.
	p := &process{children: t.children, source: protocol.MountSource(launch.ID), ending: launch.Alone, linger: 200 * time.Millisecond}
	if launch.Live {
		p.linger = 20 * time.Millisecond
	}
	program, err := t.fork(p, launch, files)
	if err != nil {
		return nil, err
	}
	// If init kept the mounts open, the daemon would never see them unmounted.
	files.closeMounts()
	if p.handed, p.group, err = program.Outcome(); err == nil && len(p.handed) != 2 {
		err = errors.New("it was killed as it started")
	}
	p.group = cmp.Or(p.group, p.pid)
	if failed, is := errors.AsType[spawn.ExecError](err); is {
		p.notStarted = execFailure(spec.Argv[0], failed.Errno)
	} else if err != nil {
		ipc.CloseAll(p.handed)
		p.forward(unix.SIGKILL)
		p.wait(nil, func(protocol.Report) {})
		return nil, err
	}
	return p, nil
}

func (t *task) fork(p *process, launch *protocol.Launch, files *descriptors) (_ *spawn.Program, err error) {
	spec := launch.Command
	var own []int
	for i, place := range launch.Places {
		if place.Own {
			own = append(own, files.mounts[i])
		}
		if place.Root {
			if err := provide(place.Path, true); err != nil {
				return nil, err
			}
		}
	}
	if p.unmounted, err = t.mounts.Watch(own); err != nil {
		return nil, err
	}
	program, err := spawn.New(slices.Max(slices.Concat([]int{2}, files.owned, slices.Collect(maps.Keys(files.byNumber)))))
	if err != nil {
		return nil, err
	}
	for _, cgroup := range files.cgroups {
		program.JoinCgroup(cgroup)
	}
	program.CopyMounts(files.view)
	for i, place := range launch.Places {
		program.Attach(files.mounts[i], place.Path)
	}
	program.JoinUserNamespace(t.userNamespace)
	program.NewSession(files.terminal)
	program.KeepOnly(files.byNumber)
	program.DropPrivileges(t.lastCapability)
	if at := slices.IndexFunc(spec.Files, func(file command.File) bool { return file.Source == command.OwnTerminal }); at >= 0 {
		program.Foreground(spec.Files[at].FD)
	}
	filter := t.stagedFilter
	if launch.Live {
		filter = t.liveFilter
	}
	if launch.Reads {
		filter = append(supervisor.Reads(), filter...)
	}
	program.Filter(filter)
	program.Chdir(spec.Dir)
	program.Umask(spec.Umask)
	for resource, limit := range spec.Limits {
		// A hard limit cannot be raised, so the daemon's hard limit caps the caller's limits.
		var own syscall.Rlimit
		if syscall.Getrlimit(resource, &own) == nil {
			program.Limit(resource, syscall.Rlimit{Cur: min(limit.Cur, own.Max), Max: min(limit.Max, own.Max)})
		}
	}
	program.ResetSignals(spec.Ignored)
	program.Exec(searchPath(spec), spec.Argv, spec.Env)
	// Copying init's memory would take a tenth of a command's time. But a terminal's
	// leader never execs, and a memory limit must not reach init.
	var flags uintptr
	if files.terminal < 0 && len(files.cgroups) == 0 {
		flags = unix.CLONE_VFORK
	}
	if p.pid, p.exited, err = t.children.fork(program, flags); err != nil {
		return nil, fmt.Errorf("cannot start a process: %w", err)
	}
	return program, nil
}

// provideScratchDirs makes the directories that the caller counts on and that
// the task's own /tmp and /run lack.
func provideScratchDirs(launch *protocol.Launch) {
	temp, _ := launch.Command.LookupEnv("TMPDIR")
	runtimeDir, _ := launch.Command.LookupEnv("XDG_RUNTIME_DIR")
	for _, dir := range []string{launch.Command.Dir, path.Clean(temp), path.Clean(runtimeDir)} {
		if !slices.ContainsFunc(launch.Places, func(place protocol.Place) bool { return safefs.Within(dir, place.Path) }) {
			_ = provide(dir, false) // After a failure the command finds the directory missing, as it would in a plain shell.
		}
	}
}

func searchPath(spec command.Spec) []string {
	name := cmp.Or(spec.Program, spec.Argv[0])
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	dirs, set := spec.LookupEnv("PATH")
	if !set {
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
		return &command.Exit{Code: 127, Problem: fmt.Sprintf("%q: not found; commands have their own %s, and only your own regular files are carried into it", name, scratch)}
	}
	return &command.Exit{Code: 127, Problem: fmt.Sprintf("%q: command not found; check its name and PATH, or give a line of shell to bash -c", name)}
}
