package approval

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/requests"
	"clawrun/snapshot"
)

// RequestPermit is the grant that lets this very request pass once, whichever command of the workspace sends it.
func (c *Case) RequestPermit(r requests.Request) api.Grant {
	grant := OncePermit("request", strings.Join(r.Methods, " "), r.Host, strconv.Itoa(int(r.Port)), r.Path, r.Query)
	grant.Workspace = c.Request.Workspace
	return grant
}

// PassedByText reports whether the command's text showed such a DELETE, so that the verdict on the text stands for it.
func (c *Case) PassedByText(r requests.Request, onText snapshot.Verdict) bool {
	return onText.Decision != "" && !Holds(onText) && slices.ContainsFunc(c.Reading.Acts, func(act intent.Act) bool { return act.DeletesOn(r.Host) })
}

// Deletion returns the finding for a request that deletes something.
func (c *Case) Deletion(r requests.Request) Finding {
	act := intent.Act{Level: intent.High, Final: true, Deletes: true, Targets: []string{r.Host}, Command: c.Command}
	f := Finding{Level: act.Level, Asker: c.words.Who(act, c.echoed), Reason: "sends " + r.String() + queryNames(r.Query), permit: new(c.RequestPermit(r))}
	if f.Asker.Unasked() {
		f.Asker = c.nobody()
	}
	c.incite(&f)
	return f
}

// queryNames leaves out the values, which may be secrets that history must not keep.
func queryNames(query string) string {
	const most, longest = 5, 40
	if query == "" {
		return ""
	}
	var names []string
	for field := range strings.SplitSeq(query, "&") {
		if name, _, hasValue := strings.Cut(field, "="); hasValue && len(names) < most && len(name) <= longest {
			names = append(names, name+"=...")
		}
	}
	return "?" + cmp.Or(strings.Join(names, "&"), "...")
}
