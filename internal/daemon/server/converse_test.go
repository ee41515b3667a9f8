package daemon

import (
	"strings"
	"testing"

	"clawrun/internal/ipc"
	"clawrun/internal/wire"
)

func TestAPanicFailsOneRequest(t *testing.T) {
	// With no sandbox and no store, each of these but the last dereferences nil.
	var d daemon
	for _, request := range []wire.Request{{Status: true}, {Check: true}, {Run: &wire.Run{}}, {Jobs: true}} {
		ends, err := ipc.Pair()
		if err != nil {
			t.Fatal(err)
		}
		d.activity.serve(func(parting func()) { d.converse(t.Context(), ends[1], parting) })
		conn := ipc.NewConn[wire.Request, wire.Reply](ends[0])
		request.Version = wire.Version
		var reply wire.Reply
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
