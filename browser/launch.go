package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/browser/internal/cdp"
	"clawrun/browser/internal/driver"
	"clawrun/browser/internal/hostprocs"
	"clawrun/browser/internal/programs"
	"clawrun/browser/internal/relay"
	"clawrun/browser/internal/xproxy"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
	"clawrun/sandbox/reach"
)

// Config says how to start the browser. Paths are absolute.
type Config struct {
	Program  string // This is a name, a path, or "" for any installed browser.
	Headless bool
	Port     uint16
	// ProfileDir exists, and is all that the browser can write to on the host.
	ProfileDir   string
	DownloadsDir string
	// Like is the sandbox of the command that asks. The browser gets its network's services, and sees less of the host.
	Like    sandbox.Spec
	Network func() reach.Network
	Homes   []string // The browser sees none of these directories.
	Env     []string // This is the user's environment.
	// Record is called once nothing else can fail before the start. It is told of each change to ProfileDir.
	Record func() (id string, _ sandbox.Recorder, _ error)
	// Mask, if set, takes the secrets out of what a page logs.
	Mask func(text string) string
	// WhyBlocked, if set, names the network rule that kept a page from reaching a URL, or returns "".
	// Unless resolved, the browser found no address for the URL's host.
	WhyBlocked func(url string, resolved bool) string
}

const (
	startTime = time.Minute
	// These are the browser's home and X display inside its task.
	ownHome    = "/tmp/home"
	ownDisplay = 0
)

// Launch starts the browser in a task of its own, and returns once it answers.
func Launch(runtime *sandbox.Runtime, config Config) (_ *Browser, err error) {
	b := &Browser{config: config, gone: make(chan struct{})}
	defer func() {
		if err != nil {
			b.release()
		}
	}()
	user := command.Spec{Env: config.Env}
	program, err := programs.Find(config.Program, user.Getenv("PATH"), user.Getenv("HOME"), config.Like.Files.Roots)
	if err != nil {
		return nil, err
	}
	listener, err := relay.Listen(config.Port)
	if err != nil {
		return nil, err
	}
	b.undo = append(b.undo, func() { _ = listener.Close() })
	lease, err := runtime.Acquire(b.sandboxSpec(program))
	if err != nil {
		return nil, err
	}
	b.lease, b.undo = lease, append(b.undo, lease.End)
	if err := b.clearScratch(); err != nil {
		return nil, err
	}
	spec := b.commandSpec(program, user)
	if !config.Headless {
		if err := b.showOn(user, &spec); err != nil {
			return nil, fmt.Errorf("cannot keep a window apart from the others on the display %s (%w); use --headless", user.Getenv("DISPLAY"), err)
		}
	}
	if err := b.start(spec); err != nil {
		return nil, err
	}
	if err := b.greet(); err != nil {
		b.process.Signal(unix.SIGKILL)
		<-b.gone
		return nil, fmt.Errorf("%s did not start (%w): %s; `clawrun doctor` checks the machine, and browser.program in the profile names another", program, err, cmp.Or(b.stderrTail(), "it said nothing"))
	}
	go relay.Serve(listener, func(io.Reader) (net.Conn, error) { return b.dial() })
	return b, nil
}

func (b *Browser) sandboxSpec(program string) sandbox.Spec {
	c := b.config
	files := reach.Files{Roots: []string{c.ProfileDir}, OwnRoots: true, Hidden: slices.Concat(c.Like.Files.Hidden, c.Like.Files.Redacted)}
	installed := filepath.Dir(safefs.Resolve(program, safefs.FileType).Path)
	for _, home := range c.Homes {
		if home = safefs.Resolve(home, safefs.FileType).Path; filepath.IsAbs(home) && home != "/" {
			if files.Hidden = append(files.Hidden, home); safefs.Within(installed, home) && installed != home {
				files.Readable = append(files.Readable, installed)
			}
			if safefs.Within(program, home) {
				files.Readable = append(files.Readable, program)
			}
		}
	}
	return sandbox.Spec{
		Workspace: c.ProfileDir, Profile: "browser", Files: files, Network: c.Network, Services: c.Like.Services,
		SearchPath: strings.Join(slices.DeleteFunc(filepath.SplitList(c.Like.SearchPath), func(dir string) bool { return safefs.WithinAny(dir, c.Like.Files.Roots) }), ":"),
		Caller:     os.Getpid(), Unpublished: true, NeverRoot: true, // As root, the browser would need its own sandbox turned off.
	}
}

// clearScratch leaves nothing of an earlier browser's but the profile.
func (b *Browser) clearScratch() error {
	scratch, err := safefs.Open(b.lease.Scratch() + "/tmp")
	if err != nil {
		return err
	}
	defer scratch.Close()
	names, err := scratch.Names()
	for _, name := range names {
		err = errors.Join(err, scratch.RemoveAll(name))
	}
	return errors.Join(err, os.Mkdir(b.lease.Scratch()+ownHome, 0o700), os.Mkdir(b.lease.Scratch()+driver.DownloadsInTask, 0o700))
}

func (b *Browser) commandSpec(program string, user command.Spec) command.Spec {
	spec := command.Spec{Dir: "/", Umask: 0o077, Env: []string{"HOME=" + ownHome, "PATH=/usr/local/bin:/usr/bin:/bin"}, Argv: []string{
		program, "--user-data-dir=" + b.config.ProfileDir, "--remote-debugging-port=" + strconv.Itoa(int(b.config.Port)), "--remote-debugging-pipe",
		"--disk-cache-dir=/tmp/cache", "--password-store=basic", "--no-first-run", "--no-default-browser-check", "--hide-crash-restore-bubble",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu", "--window-size=1280,900",
		"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding", "about:blank",
	}}
	if b.config.Headless {
		spec.Argv = slices.Insert(spec.Argv, 1, "--headless=new")
	}
	for _, variable := range user.Env {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasSuffix(strings.ToLower(name), "_proxy") || strings.HasPrefix(name, "LC_") || slices.Contains([]string{"LANG", "LANGUAGE", "TZ"}, name) {
			spec.Env = append(spec.Env, variable)
		}
	}
	return spec
}

func (b *Browser) showOn(user command.Spec, spec *command.Spec) error {
	xauth := programs.LookUp("xauth", user.Getenv("PATH")+":/usr/bin", b.config.Like.Files.Roots)
	if len(xauth) == 0 {
		return errors.New("xauth is not installed")
	}
	env := []string{"HOME=" + user.Getenv("HOME")}
	if authority := user.Getenv("XAUTHORITY"); authority != "" {
		env = append(env, "XAUTHORITY="+authority)
	}
	proxy, err := xproxy.New(xauth[0], user.Getenv("DISPLAY"), env, filepath.Dir(b.config.ProfileDir))
	if err != nil {
		return err
	}
	b.undo = append(b.undo, proxy.Close)
	// Chromium does not let pages connect to this port.
	listener, err := b.lease.Listen(6000 + ownDisplay)
	if err != nil {
		return err
	}
	b.undo = append(b.undo, func() { _ = listener.Close() })
	go relay.Serve(listener, proxy.Connect)
	spec.Setenv("DISPLAY", "127.0.0.1:"+strconv.Itoa(ownDisplay))
	spec.Argv = slices.Insert(spec.Argv, 1, "--ozone-platform=x11")
	return nil
}

func (b *Browser) start(spec command.Spec) error {
	var own [3]*os.File // These are our ends of the browser's stderr and its two DevTools pipes.
	var passed []int
	defer func() { ipc.CloseAll(passed) }()
	spec.Files = []command.File{{FD: 0, Source: command.Null}, {FD: 1, Source: command.Null}}
	for i := range own {
		ends, err := ipc.Pair()
		if err != nil {
			return err
		}
		_ = unix.SetNonblock(ends[0], true) // A non-blocking socket lets Close wake a reader.
		own[i], passed = os.NewFile(uintptr(ends[0]), "browser"), append(passed, ends[1])
		b.undo, spec.Files = append(b.undo, func() { _ = own[i].Close() }), append(spec.Files, command.File{FD: 2 + i})
	}
	id, recorder, err := b.config.Record()
	if err != nil {
		return err
	}
	// A browser that was killed leaves its lock, whose PID may be in use in a new task.
	for _, name := range []string{"SingletonLock", "SingletonSocket", "SingletonCookie"} {
		if stale := filepath.Join(b.config.ProfileDir, name); safefs.FileType(stale) != 0 && recorder.Remove(stale) == nil {
			_ = os.Remove(stale) // If the lock stays, the browser reports it.
		}
	}
	if b.process, err = b.lease.Prepare(id, sandbox.Work{Live: &sandbox.Live{Recorder: recorder}, Alone: true}); err == nil {
		err = b.process.Start(spec, passed)
	}
	if err != nil {
		return err
	}
	b.conn = cdp.New(own[1])
	b.driver = driver.New(b.conn, driver.Config{
		Headless: b.config.Headless, Port: b.config.Port, Scratch: b.lease.Scratch(), DownloadsDir: b.config.DownloadsDir,
		Note: b.note, Mask: b.config.Mask, WhyBlocked: b.config.WhyBlocked,
	})
	go b.conn.Serve(own[2], b.driver.Handle)
	go b.keepStderr(own[0])
	go func() {
		for {
			exit, err := b.process.Wait()
			if b.exit = exit; err != nil || exit.Quiescent {
				break
			}
		}
		b.release()
		close(b.gone)
	}()
	return nil
}

// greet finds the main process, and has every request pass through this one from now on.
func (b *Browser) greet() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTime)
	defer cancel()
	var info struct {
		ProcessInfo []struct {
			Type string
			ID   int
		}
	}
	if err := errors.Join(b.conn.Call(ctx, "", "Fetch.enable", nil, nil), b.conn.Call(ctx, "", "SystemInfo.getProcessInfo", nil, &info)); err != nil {
		return errors.New("it gave no answer")
	}
	for _, process := range info.ProcessInfo {
		if process.Type == "browser" {
			b.main, _ = hostprocs.List().InTask(b.lease.Task().Status().PID, process.ID)
		}
	}
	if b.main.PID == 0 {
		return errors.New("its main process is not in its task")
	}
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if conn, err := b.dial(); err == nil {
			_ = conn.Close()
			return b.driver.RouteDownloads(ctx, "")
		}
	}
	return errors.New("it did not open its debugging port")
}

func (b *Browser) keepStderr(stderr io.Reader) {
	for buffer := make([]byte, 4<<10); ; {
		size, err := stderr.Read(buffer)
		if err != nil {
			return
		}
		b.mu.Lock()
		b.said = append(b.said[max(0, len(b.said)-400):], buffer[:size]...)
		b.mu.Unlock()
	}
}

func (b *Browser) stderrTail() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(strings.Fields(b.exit.Problem+" "+string(b.said[max(0, len(b.said)-400):])), " ")
}
