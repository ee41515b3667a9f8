// Package desktop shows held operations as desktop notices, with buttons that answer them. It is a
// role of clawrund, which a client starts with the user's environment. One process shows all the notices of a state directory.
package desktop

import (
	"os"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/client"
)

// RunHelper does not return if this process was started to show notices.
func RunHelper() {
	if os.Args[0] != client.NotifierName {
		return
	}
	const lockFD = 3
	unix.CloseOnExec(lockFD)
	daemon, err := client.New()
	if err != nil {
		os.Exit(1)
	}
	queue, lock := client.NoticeQueue(daemon.Home.Notices()), os.NewFile(lockFD, "lock")
	wake := wakeUps(daemon, queue)
	for err == nil {
		serve(daemon, queue, wake)
		// A client that queued a notice just now found the lock taken, and started nobody.
		_ = lock.Close()
		if left, _ := os.ReadDir(string(queue)); len(left) == 0 {
			break
		}
		time.Sleep(time.Second)
		lock, err = queue.Lock()
	}
	os.Exit(0)
}

// wakeUps returns a channel that is ready after a notice was queued, history changed or the daemon ended.
func wakeUps(daemon client.Client, queue client.NoticeQueue) <-chan struct{} {
	wake := make(chan struct{}, 1)
	signal := func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	go func() {
		for ; ; time.Sleep(time.Second) {
			// The board's next request meets the same failure.
			_, _ = daemon.AskIfRunning(api.Request{Watch: true}, func(reply api.Reply) error {
				if reply.Changed {
					signal()
				}
				return nil
			})
			signal()
		}
	}()
	go func() {
		events, err := unix.InotifyInit1(unix.IN_CLOEXEC)
		if err == nil {
			_, err = unix.InotifyAddWatch(events, string(queue), unix.IN_MOVED_TO)
		}
		for buffer := make([]byte, 4096); ; signal() {
			if err != nil {
				time.Sleep(time.Second) // The user may have no inotify instance left.
			} else {
				_, err = unix.Read(events, buffer)
			}
		}
	}()
	return wake
}

// serve returns once no notice is left on the screen.
func serve(daemon client.Client, queue client.NoticeQueue, wake <-chan struct{}) {
	desktop, err := connect(client.SessionBus())
	if err != nil {
		announcePlainly(queue.Take())
		return
	}
	defer func() { _ = desktop.conn.Close() }()
	b := &board{bus: desktop, daemon: daemon}
	for b.update(queue.Take()); len(b.cards) > 0; b.update(queue.Take()) {
		var signal *dbus.Signal
		select {
		case <-wake:
			time.Sleep(100 * time.Millisecond) // A busy history then costs the daemon few requests.
		case signal = <-desktop.signals:
			if signal == nil {
				return
			}
			b.handle(signal)
		}
	}
}

// announcePlainly leaves the first few notices to notify-send, where no notification server answers.
func announcePlainly(notices []client.QueuedNotice) {
	for _, notice := range notices[:min(len(notices), mostShown)] {
		_ = notice.RunCommand() // Nobody is left to tell.
	}
}
