package operation

import (
	"context"

	"clawrun/internal/daemon/intercept"
	"clawrun/sandbox/reach"
)

// opening serves a connection to a host that has a key or a rule.
func (c *execution) opening(ctx context.Context, opening reach.Opening) {
	if c.Plan.Roots == nil && !opening.Plain {
		passUntouched(ctx, opening)
		return
	}
	defer c.noteOpening(opening.Service)()
	server := intercept.Server{Certificate: c.certificate, Roots: c.roots, Keys: c.keysFor, Judge: c.judgeRequest, Record: c.recordRequest}
	server.Serve(ctx, opening)
}
