package browsers

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"syscall"

	"clawrun/browser"
	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/broker/guest"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
)

// Fetch reads a page in the caller's own task, where its network's rules hold and a hostile page can be ended.
func (m *Manager) Fetch(ctx context.Context, v Visit) (*call.Result, error) {
	lease, err := m.Sandbox.Acquire(v.Plan.Sandbox)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = reader.Close(), writer.Close() }()
	process, err := lease.Prepare(api.NewID(), sandbox.Work{Alone: true})
	if err == nil {
		err = process.Start(command.Spec{
			Argv: []string{guest.Fetch.Path(), v.Call.URL}, Env: v.Plan.Command.Env, Dir: "/",
			Files: []command.File{{FD: 0, Source: command.Null}, {FD: 1}, {FD: 2, Source: command.Null}},
		}, []int{int(writer.Fd())})
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, browser.FetchTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() { process.Signal(syscall.SIGKILL) })()
	var result call.Result
	_ = writer.Close()
	unread := json.NewDecoder(io.LimitReader(reader, 4<<20)).Decode(&result)
	for exit := (command.Exit{}); err == nil && !exit.Quiescent; {
		exit, err = process.Wait()
	}
	if unread != nil {
		return call.Block(call.TimedOut, fmt.Sprintf("the page could not be read within %v, or within the profile's limits; try inspect_page", browser.FetchTime)), nil //nolint:nilerr // The timeout is the call's result.
	}
	if result.Reason == call.LoadFailed {
		v.Explain(&result, process.Denials())
	}
	return &result, nil
}
