package taskinit

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/internal/base/stack"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/spawn"
	"clawrun/sandbox/internal/supervisor"
)

// serve runs one command for the daemon.
func (t *task) serve(daemon *ipc.Conn[protocol.Report, protocol.Order]) {
	defer daemon.Close()
	order, passed, err := daemon.Receive()
	var ready *standby
	if err == nil && order.Standby && len(passed) == 1 {
		ready = t.standBy(passed[0])
		stack.Grow()
		order, passed, err = daemon.Receive()
	}
	if err != nil || order.Launch == nil {
		ready.dismiss()
		ipc.CloseAll(passed)
		return
	}
	files := &descriptors{owned: passed, terminal: -1}
	var p *process
	if err = files.arrange(order.Launch); err == nil {
		p, err = t.launch(order.Launch, files, ready)
	} else {
		ready.dismiss()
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

// launch uses the standby up, if there is one.
func (t *task) launch(launch *protocol.Launch, files *descriptors, ready *standby) (*process, error) {
	p, err := t.newProcess(launch, files)
	if err != nil {
		ready.dismiss()
		return nil, err
	}
	program := t.resume(ready, p, launch, files)
	if program == nil {
		if program, err = t.fork(p, launch, files); err != nil {
			return nil, err
		}
	}
	// If init kept the mounts open, the daemon would never see them unmounted.
	files.closeMounts()
	handed, group, err := program.Outcome()
	if p.handed, p.group = append(p.handed, handed...), cmp.Or(group, p.pid); err == nil && len(p.handed) != 2 {
		err = errors.New("it was killed as it started")
	}
	if failed, is := errors.AsType[spawn.ExecError](err); is {
		p.notStarted = execFailure(launch.Command.Argv[0], failed.Errno)
	} else if err != nil {
		ipc.CloseAll(p.handed)
		p.forward(unix.SIGKILL)
		p.wait(nil, func(protocol.Report) {})
		return nil, err
	}
	return p, nil
}

// newProcess makes the command's mount points, and begins to watch its mounts.
func (t *task) newProcess(launch *protocol.Launch, files *descriptors) (_ *process, err error) {
	if len(launch.Command.Argv) == 0 {
		return nil, errors.New("there is no command to run")
	}
	provideScratchDirs(launch)
	// A process substitution can finish just after the command, and its writes belong to that command.
	p := &process{children: t.children, source: protocol.MountSource(launch.ID), ending: launch.Alone, linger: 200 * time.Millisecond}
	if launch.Live {
		p.linger = 20 * time.Millisecond
	}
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
	if p.unmounted, err = t.mounts.Watch(own); err == nil && launch.Reader {
		files.userNamespace, err = t.lendNamespace(p.unmounted)
	}
	return p, err
}

func (t *task) fork(p *process, launch *protocol.Launch, files *descriptors) (*spawn.Program, error) {
	spec := launch.Command
	program, err := spawn.New(files.highest())
	if err != nil {
		return nil, err
	}
	for _, cgroup := range files.cgroups {
		program.JoinCgroup(cgroup)
	}
	program.CopyMounts(files.view)
	t.confine(program, launch, files)
	if at := slices.IndexFunc(spec.Files, func(file command.File) bool { return file.Source == command.OwnTerminal }); at >= 0 {
		program.Foreground(spec.Files[at].FD)
	}
	filter := t.stagedFilter
	if launch.Live {
		filter = t.liveFilter
	}
	if launch.Reader {
		filter = t.readerFilter()
	}
	if launch.Appends {
		filter = append(supervisor.Appends(), filter...)
	}
	if launch.Reads {
		filter = append(supervisor.Reads(), filter...)
	}
	program.Filter(filter)
	program.DefaultSignals()
	execute(program, spec)
	var flags uintptr
	if files.mayShareMemory() {
		flags = unix.CLONE_VM
	}
	if p.pid, p.exited, err = t.children.fork(program, flags); err != nil {
		return nil, fmt.Errorf("cannot start a process: %w", err)
	}
	return program, nil
}

// confine adds the steps that follow the copy of the view, up to the loss of all privileges.
func (t *task) confine(program *spawn.Program, launch *protocol.Launch, files *descriptors) {
	for i, place := range launch.Places {
		program.Attach(files.mounts[i], place.Path)
	}
	program.JoinUserNamespace(cmp.Or(files.userNamespace, t.userNamespace))
	program.NewSession(files.terminal)
	program.KeepOnly(files.byNumber)
	program.DropPrivileges(t.lastCapability)
}

// execute adds the steps that pass on what the caller's own child would have inherited, and the exec.
func execute(program *spawn.Program, spec command.Spec) {
	program.Chdir(spec.Dir)
	program.Umask(spec.Umask)
	for resource, limit := range spec.Limits {
		// A hard limit cannot be raised, so the daemon's hard limit caps the caller's limits.
		var own syscall.Rlimit
		if syscall.Getrlimit(resource, &own) != nil {
			continue
		}
		if limit = (syscall.Rlimit{Cur: min(limit.Cur, own.Max), Max: min(limit.Max, own.Max)}); limit != own {
			program.Limit(resource, limit)
		}
	}
	program.UnblockSignals(spec.Ignored)
	program.Exec(searchPath(spec), spec.Argv, spec.Env)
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
