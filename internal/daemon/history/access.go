package history

import (
	"fmt"

	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/blocked"
	"clawrun/internal/policy/hint"
	"clawrun/snapshot"
)

// grantAccess approves a blocked domain or port, which makes the same grant as `clawrun allow`.
func (a asker) grantAccess(op snapshot.Operation, answer snapshot.Answer) (api.Reply, error) {
	grant := blocked.GrantOf(op)
	approved, err := a.Store.Answered(op.ID, answer, fmt.Sprintf("it was approved, which allowed %s %s", grant.Kind, grant.Value))
	if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	if err := a.Grants.Add([]api.Grant{grant}); err != nil {
		return api.Reply{}, fmt.Errorf("%s is approved, but has no grant: %w with `clawrun allow %s %s` in its workspace", op.ID, err, grant.Kind, grant.Value)
	}
	reply := api.Reply{Operations: []api.Operation{report.Operation(approved)}, Grants: []api.Grant{grant}}
	if warning := (hint.User{}).WayOut(grant); warning != "" {
		reply.Notes = []string{fmt.Sprintf("this grant is %s; `clawrun revoke %s %s` takes it back", warning, grant.Kind, grant.Value)}
	}
	return reply, nil
}
