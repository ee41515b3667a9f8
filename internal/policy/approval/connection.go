package approval

import (
	"clawrun/internal/api"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// ConnectionPermit is the grant that lets this very command connect, once, to a database that could not be restored.
func (c *Case) ConnectionPermit() api.Grant {
	grant := OncePermit(c.Request.Command.Dir, secret.Mask(c.Command), "database")
	grant.Workspace = c.Request.Workspace
	return grant
}

// DecideConnection holds such a connection unless the user has approved just this one. No mode, override or standing grant lets it pass.
func (c *Case) DecideConnection(reason string) (Finding, snapshot.Verdict) {
	f := Finding{Level: intent.High, Reason: reason}
	if _, found := c.Grants.UseFirst(c.isPermit(c.ConnectionPermit(), f)); found {
		return f, f.verdict(api.DecidedAllow, "the user approved it")
	}
	return f, f.verdict(api.DecidedHold, c.lackingProof(f))
}

func (c *Case) isPermit(permit api.Grant, f Finding) func(api.Grant) bool {
	return func(grant api.Grant) bool {
		return grant.Workspace == permit.Workspace && grant.Kind == permit.Kind && grant.Value == permit.Value && grant.Proof.Covers(c.proofNeeded(f))
	}
}
