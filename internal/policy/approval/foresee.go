package approval

import "clawrun/internal/api"

// WouldHold reports whether Decide would hold a finding. It uses up no grant.
func (c *Case) WouldHold(f Finding) bool {
	trial := *c
	trial.Grants = uncounted{c.Grants}
	return Holds(trial.Decide(f))
}

// uncounted finds grants without counting a use of them.
type uncounted struct{ Grants }

func (u uncounted) Use(wanted api.Grant) bool {
	_, found := u.First(func(grant api.Grant) bool {
		return grant.Workspace == wanted.Workspace && grant.Kind == wanted.Kind && grant.Value == wanted.Value
	})
	return found
}

func (u uncounted) UseFirst(wanted func(api.Grant) bool) (api.Grant, bool) { return u.First(wanted) }
