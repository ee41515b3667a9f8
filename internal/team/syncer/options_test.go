package syncer

import (
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/config/settings"
	"clawrun/internal/config/statedir"
	"clawrun/internal/policy/ceiling"
)

func TestFlagsCannotLoosenTheCeiling(t *testing.T) {
	home := statedir.Dir(t.TempDir())
	fixed := ceiling.Sync{Sync: settings.Sync{URL: "s3://team/record", Anonymize: true}, FixedURL: true, FixedAnonymize: true, FixedContents: true}
	for key, asked := range map[string]api.Sync{"url": {URL: "s3://mine"}, "anonymize": {Anonymize: new(false)}, "contents": {Contents: new(true)}} {
		if _, err := resolve(home, fixed, asked); err == nil || api.AsFailure(err).Kind != api.Denied || !strings.Contains(err.Error(), ceiling.Path+" sets sync."+key) {
			t.Errorf("another %s gives %v", key, err)
		}
	}
	if set, err := resolve(home, fixed, api.Sync{URL: "s3://team/record/", Anonymize: new(true)}); err != nil || set.URL != fixed.URL || !set.Anonymize {
		t.Errorf("the same values give %+v, %v", set, err)
	}
	fixed.Contents, fixed.FixedContents = true, false
	if set, err := resolve(home, fixed, api.Sync{}); err != nil || set.Contents {
		t.Errorf("the user's own contents give %+v, %v", set, err)
	}
}

func TestSchedule(t *testing.T) {
	const never = time.Duration(-1)
	for name, c := range map[string]struct {
		plan schedule
		held []string
		want time.Duration
	}{
		"nothing new":      {want: never},
		"something new":    {plan: schedule{unsent: true}, want: time.Minute},
		"a new hold":       {held: []string{"a"}},
		"a hold waits":     {plan: schedule{held: []string{"a"}}, held: []string{"a"}, want: time.Minute},
		"a third failure":  {plan: schedule{failures: 3}, want: 4 * firstPause},
		"a week's failure": {plan: schedule{failures: 700}, want: longestPause},
	} {
		if at, needed := c.plan.due(time.Minute, c.held); needed != (c.want != never) || needed && at.Sub(c.plan.last) != c.want {
			t.Errorf("%s: due after %v, needed %v", name, at.Sub(c.plan.last), needed)
		}
	}
}

func TestVariablesAreReplacedByGroup(t *testing.T) {
	b := NewBackground(Machine{}, nil, nil)
	b.Hear([]string{"HOME=/a", "AWS_ACCESS_KEY_ID=1", "AWS_SESSION_TOKEN=2", "SSH_AUTH_SOCK=/s", "GITHUB_TOKEN=3"})
	b.Hear([]string{"HOME=/b", "AWS_PROFILE=p"})
	if want := []string{"HOME=/b", "AWS_PROFILE=p", "SSH_AUTH_SOCK=/s"}; !slices.Equal(b.env, want) {
		t.Errorf("it keeps %q", b.env)
	}
}
