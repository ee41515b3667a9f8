package approval

import (
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/format/dburl"
	"clawrun/internal/policy/intent"
)

// isInHistory reports whether all that an act wipes can be restored. Such an act is judged by its effect instead of its text.
func (c *Case) isInHistory(act intent.Act) bool {
	return len(act.Databases) > 0 && !slices.ContainsFunc(act.Databases, func(url dburl.URL) bool {
		granted := func(prod bool) bool {
			_, found := c.Grants.First(func(grant api.Grant) bool {
				return grant.Workspace == c.Request.Workspace && grant.Kind == api.GrantDatabase && grant.Prod == prod && dburl.Of(grant.Value).SameDatabase(url)
			})
			return found
		}
		return !granted(false) || granted(true)
	})
}
