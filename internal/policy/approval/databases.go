package approval

import (
	"cmp"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/format/dburl"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/loss"
	"clawrun/snapshot"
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

// AllowedBefore returns the harms to databases as the user's own wish, if they allowed a reset before it ran. So nobody is asked twice.
func (c *Case) AllowedBefore(onText snapshot.Verdict, harms []loss.Harm) []loss.Harm {
	if onText.Decision != string(api.DecidedAllow) || !slices.ContainsFunc(c.Reading.Acts, func(act intent.Act) bool { return act.Wipes && !c.isInHistory(act) }) {
		return harms
	}
	for i := range harms {
		harms[i].Asker = cmp.Or(harms[i].Asker, intent.User)
	}
	return harms
}
