package server

import (
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
)

func TestAPanicFailsOneRequest(t *testing.T) {
	// With no sandbox and no store, each of these but the last dereferences nil.
	var d daemon
	for _, request := range []api.Request{{Status: true}, {Check: true}, {Run: &api.Run{}}, {Jobs: true}} {
		ends, err := ipc.Pair()
		if err != nil {
			t.Fatal(err)
		}
		d.activity.serve(func(parting func()) { d.converse(t.Context(), ends[1], parting) })
		conn := ipc.NewConn[api.Request, api.Reply](ends[0])
		request.Version = api.Version
		var reply api.Reply
		for err = conn.Send(request); err == nil && !reply.Done; {
			reply, _, err = conn.Receive()
		}
		conn.Close()
		if failed := reply.Failure != nil && strings.Contains(reply.Failure.Message, "clawrun report"); err != nil || failed == request.Jobs {
			t.Errorf("%+v gives %v, %v", request, reply.Failure, err)
		}
	}
	d.activity.wait()
}
