package server

import (
	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/internal/daemon/operation"
)

// converseWithAgent serves one connection from a whole agent's task, on which it runs a command.
func (d *daemon) converseWithAgent(agent *operation.Agent, socket int) {
	d.activity.serve(func(parting func()) {
		conn := ipc.NewConn[api.Reply, api.Request](socket)
		defer conn.Close()
		defer panics.Recover(nil)
		conn.Largest = 16 << 20
		request, passed, err := conn.Receive()
		if conn.Send(api.Reply{Hello: api.Version}) != nil || err != nil || request.Version != api.Version || request.Run == nil {
			ipc.CloseAll(passed)
			return
		}
		var reply api.Reply
		err = panics.Catch(func() (err error) {
			notes := agent.Flush()
			ctx, caller, done := d.follow(d.serving, conn, operation.Caller{Passed: passed})
			defer done()
			reply, err = d.commands.Run(ctx, agent.Pin(request.Run), agent.Adopt(caller))
			reply.Notes = append(notes, reply.Notes...)
			return err
		})
		parting()
		_ = conn.Send(agent.Announced(reply.Last(err))) // The client may be gone, and the history has the outcome.
	})
}
