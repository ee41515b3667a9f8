package server

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/internal/broker/guest"
	"clawrun/internal/config/unread"
	"clawrun/internal/daemon/browsers"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/daemon/edits"
	"clawrun/internal/daemon/granting"
	"clawrun/internal/daemon/history"
	"clawrun/internal/daemon/launcher"
	"clawrun/internal/daemon/livemode"
	"clawrun/internal/daemon/operation"
	"clawrun/internal/daemon/postgres"
	"clawrun/internal/daemon/private"
	"clawrun/internal/daemon/retention"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/runs"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

var errStopped = errors.New("clawrund was stopped")

type daemon struct {
	Options
	commands  operation.Service
	history   history.Service
	granting  granting.Service
	edits     edits.Service
	browsing  browsers.Service
	listener  *ipc.Listener
	activity  activity
	collector collector
	syncer    Syncer
	// built is the modification time of its program, and retiring means that a client has a newer one.
	built    int64
	retiring chan struct{}
	retire   func()
	closing  sync.Once
	// leaving is cancelled when the daemon exits, which ends the background jobs.
	leaving context.Context
	// serving is cancelled when the daemon is told to stop, which ends the commands.
	serving context.Context
}

// Serve runs the daemon that Launch starts. `clawrun stop` ends it with SIGTERM.
func Serve(options Options) error {
	slog.SetDefault(newLogger(rotatingLog{file: os.Stderr, home: options.Home}))
	announce := os.NewFile(launcher.ReadyFD, "ready")
	unix.CloseOnExec(launcher.ReadyFD)
	// The launcher may have been killed, and the daemon is of use all the same.
	answer := func(word string) {
		_, _ = announce.WriteString(word)
		_ = announce.Close()
	}
	err := serve(options, func() { answer(launcher.ReadyWord) })
	if err != nil {
		slog.Error("ended with an error", "error", err)
		answer(err.Error()) // This comes second, so that a launcher that still waits finds the error in the log.
	}
	return err
}

func serve(options Options, ready func()) error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, unix.SIGTERM, unix.SIGINT)
	d := &daemon{Options: options, built: api.Built("/proc/self/exe"), retiring: make(chan struct{})}
	d.retire = sync.OnceFunc(func() { close(d.retiring) })
	keepHeapSmall()
	began := time.Now()
	lock, err := d.open()
	d.activity.last = time.Now().Add(time.Second) // This gives the first client time to connect.
	if errors.Is(err, errAlreadyServed) {
		ready()
		return nil
	} else if err != nil {
		return err
	}
	ready()
	slog.Info("started", "version", options.Version, "uid", options.UID, "took", time.Since(began).Round(time.Millisecond), "journal_gaps", d.commands.Store.Gaps())
	// The lock is released only when the process exits, so the next daemon finds none of this one's work under way.
	defer runtime.KeepAlive(lock)

	ctx, cancel := context.WithCancelCause(context.Background())
	d.serving = ctx
	var leave context.CancelFunc
	d.leaving, leave = context.WithCancel(context.Background())
	stopSyncs := d.startSyncs(d.leaving)
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		d.accept(ctx)
	}()
	stopped := d.awaitEnd(d.leaving, stop)
	slog.Info("leaving", "stopped", stopped)
	d.stopListening()
	<-accepting
	if stopped {
		cancel(errStopped)
	}
	leave()
	stopSyncs()
	d.activity.wait()
	d.collector.done.Wait()
	cancel(nil)
	d.commands.Databases.Close()
	d.commands.Sandbox.Close()
	if stopped {
		err = d.commands.Sandbox.ClearScratch()
	}
	err = errors.Join(err, d.commands.Store.Close())
	d.leaveHeldCount()
	return err
}

func (d *daemon) open() (lock *os.File, err error) {
	unix.Umask(0o022)
	liftLimits()
	ipc.GrowTable(512)
	// The first command needs the built-in profiles, which are parsed on first use.
	go func() { _, _ = profiles.Library(os.DevNull).Load(profiles.Default) }()
	// AppArmor can grant a user namespace and withhold its capabilities.
	if err := hasCapabilities(); err != nil {
		return nil, sandbox.UserNamespaceError(err)
	}
	if lock, err = lockStore(d.Home); err != nil {
		return nil, err
	}
	_ = os.Remove(d.Home.HeldCount()) // It is missing unless the last daemon exited in good order.
	service := &d.commands
	if service.Sealed = []string{string(d.Home)}; d.AlsoHidden != "" {
		service.Sealed = append(service.Sealed, d.AlsoHidden)
	}
	if service.Grants, err = grants.Open(d.Home.Grants()); err != nil {
		return nil, err
	}
	service.Grants.Release, service.Runs = d.built, &runs.Store{Dir: d.Home.Sessions()}
	service.LiveCommands, service.OneID = livemode.OpenMemory(d.Home.LiveCommands()), d.UID != 0
	service.Unread = unread.Dir(d.Home.Unread())
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	service.Settings, service.Programs = &retention.Settings{Path: d.Settings}, filepath.Dir(self)
	service.Planner = access.NewPlanner(service.Grants, string(d.Home), d.UID)
	service.Planner.Programs = service.Programs
	broker := &operation.Broker{Commands: service, History: d.history.AnswerInside, Browse: d.browsing.BrowseInside, RunForAgent: d.converseWithAgent}
	// The sandbox comes first: recovery must not read a layer that is still being written.
	service.Sandbox, err = sandbox.Open(sandbox.Config{
		Dir: d.Home.Run(), Caches: d.Home.Caches(), Hidden: service.Sealed, UID: d.UID, GID: d.GID, IdleTimeout: d.IdleTimeout,
		Helper: filepath.Join(service.Programs, api.HelperProgram), Redact: secret.Redact, Tools: guest.Names(), Files: livemode.Files, Broker: broker.Serve,
	})
	if err != nil {
		return nil, d.explain(err)
	}
	if d.commands.Store, err = snapshot.OpenWith(d.Home.Store(), string(d.Home), operation.EnvFilesOf); err == nil {
		service.Private, err = private.Open(d.Home.Private())
	}
	if err == nil {
		service.Store.SetReserve(service.Settings.Reserve)
		service.Store.SetMask(secret.Mask)
		d.connectServices()
		service.Databases.Start()
		d.listener, err = ipc.Listen(d.Home.Socket())
	}
	if err != nil {
		d.commands.Sandbox.Close()
	}
	return lock, d.explain(err)
}

// connectServices sets up the other services around the one that runs commands, once its store and sandbox are open.
func (d *daemon) connectServices() {
	commands := &d.commands
	manager := &browsers.Manager{Dir: d.Home.Browser(), Store: commands.Store, Sandbox: commands.Sandbox, Hold: d.hold}
	d.history = history.Service{Store: commands.Store, Grants: commands.Grants, Settings: commands.Settings, Commands: commands, Browsers: manager}
	d.history.Layers = retention.Layers{Home: d.Home, Sandbox: commands.Sandbox, Private: commands.Private, Store: commands.Store}
	d.granting = granting.Service{Store: commands.Store, Grants: commands.Grants, Keys: &commands.Planner.Keys, Ceiling: &commands.Planner.Ceiling,
		Reports: d.Home.Reports(), Flush: commands.Flush}
	d.edits = edits.Service{Store: commands.Store, Commands: commands}
	d.browsing = browsers.Service{Browsers: manager, Planner: commands.Planner, Grants: commands.Grants, HoldUnrun: commands.HoldUnrun, Address: commands.Address}
	commands.Answer = func(request api.Request) (api.Reply, error) {
		return d.history.Answer(context.Background(), request, 0, func(api.Reply) error { return nil })
	}
	commands.Databases = &databases.Service{
		Store: commands.Store, Dir: d.Home.Databases(), Open: postgres.Open, Account: commands.Planner.User(), Grants: commands.Grants.All, Tell: commands.Tell,
	}
	d.granting.Databases, d.granting.EndUngated = commands.Databases, commands.Sandbox.EndUngated
	commands.TmpFiles.File = d.Home.TmpCopies()
	commands.Planner.Debugging, commands.EndDelegations = manager.Ports, d.granting.EndDelegations
}

func (d *daemon) explain(err error) error {
	for _, unwritable := range []error{unix.EACCES, unix.EROFS, unix.ENOSPC, unix.EDQUOT} {
		if errors.Is(err, unwritable) {
			return d.Home.Unwritable(err)
		}
	}
	return err
}

// liftLimits raises the soft limits that the daemon inherited from whichever caller started it.
func liftLimits() {
	for _, resource := range []int{unix.RLIMIT_CPU, unix.RLIMIT_FSIZE, unix.RLIMIT_DATA, unix.RLIMIT_AS, unix.RLIMIT_NPROC, unix.RLIMIT_NOFILE} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			limit.Cur = limit.Max
			_ = unix.Setrlimit(resource, &limit)
		}
	}
}

// hasCapabilities makes a call that changes nothing, and needs a capability that AppArmor is asked about.
func hasCapabilities() error { return unix.Chroot("/") }

// awaitEnd reports whether the daemon was told to stop, rather than found idle.
func (d *daemon) awaitEnd(ctx context.Context, stop <-chan os.Signal) bool {
	socket, _ := os.Stat(d.Home.Socket())
	for period, retiring := min(d.IdleTimeout/2, time.Second)+time.Millisecond, d.retiring; ; {
		// While an agent or a job runs, the daemon cannot leave, so it need not look often.
		pause, changed := period, d.activity.steady()
		if changed != nil {
			pause = 30 * time.Second
		}
		select {
		case <-stop:
			return true
		case <-retiring:
			period, retiring = 20*time.Millisecond, nil
		case <-changed:
		case <-time.After(pause):
		}
		// The daemon exits after a panic, since its state may be corrupt and the next daemon starts with recovery.
		if (retiring == nil || panics.Occurred()) && d.activity.idleFor(0) {
			return false
		}
		if now, err := os.Stat(d.Home.Socket()); err != nil || !os.SameFile(socket, now) {
			if retiring != nil {
				slog.Warn("the socket was removed, so no client can come")
			}
			return false
		}
		if idle := d.activity.idleFor(d.IdleTimeout); !d.collectIfDue(ctx, idle) && idle && d.syncer.Flush() {
			return false
		}
	}
}

func (d *daemon) stopListening() { d.closing.Do(d.listener.Close) }

func (d *daemon) accept(ctx context.Context) {
	d.listener.Serve(func(socket int) {
		d.activity.serve(func(parting func()) { d.converse(ctx, socket, parting) })
	})
}
