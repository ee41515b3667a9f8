package history

import (
	"clawrun/internal/api"
	"clawrun/internal/policy/blocked"
	"clawrun/snapshot"
)

// checkCeiling refuses an approval that would give what the machine's ceiling forbids. A broken one may ask for any proof, so nothing passes it.
func (a asker) checkCeiling(op snapshot.Operation, request *api.Approve) error {
	planner := a.Commands.Planner
	if _, err := planner.Ceiling.Load(); err != nil {
		return api.Fail(api.Denied, "%s stays held: %v", op.ID, err)
	}
	if why := planner.Refusal(api.Grant{Kind: api.GrantAlways}); why != "" && request.Always > 0 {
		return api.Fail(api.Denied, "%s stays held: %s; leave --always out", op.ID, why)
	}
	if op.Kind != snapshot.KindAccess {
		return nil
	}
	if why := planner.Refusal(blocked.GrantOf(op)); why != "" {
		return api.Fail(api.Denied, "%[1]s stays held: %[2]s; `clawrun reject %[1]s` drops it", op.ID, why)
	}
	return nil
}
