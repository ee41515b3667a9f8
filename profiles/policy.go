package profiles

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Policy says which changes need a decision, and what becomes of them.
type Policy struct {
	Mode        string `toml:"mode,omitempty" json:"mode"`
	Environment string `toml:"environment,omitempty" json:"environment"`
	Unattended  bool   `toml:"unattended,omitempty" json:"unattended"`
	ManyFiles   int    `toml:"many_files,omitempty" json:"many_files"`
	// Protected and Rebuildable hold relative patterns, which match at any depth.
	Protected   []string `toml:"protected,omitempty" json:"protected,omitempty"`
	Rebuildable []string `toml:"rebuildable,omitempty" json:"rebuildable,omitempty"`
	Phrases     []string `toml:"phrases,omitempty" json:"phrases,omitempty"`
	Allow       []string `toml:"allow,omitempty" json:"allow,omitempty"` // These are templates of commands.
	Notify      string   `toml:"notify,omitempty" json:"notify,omitempty"`

	ReviewerURL     string   `toml:"reviewer_url,omitempty" json:"reviewer_url,omitempty"`
	ReviewerModel   string   `toml:"reviewer_model,omitempty" json:"reviewer_model,omitempty"`
	ReviewerTimeout Duration `toml:"reviewer_timeout,omitempty" json:"reviewer_timeout,omitzero"`
}

// The values run from the looser to the tighter.
var policyChoices = map[string][]string{"policy.mode": {"observe", "enforce"}, "policy.environment": {"dev", "prod"}}

// InProduction reports whether every destructive change asks, each time.
func (p Policy) InProduction() bool { return p.Environment == "prod" }

// Enforces reports whether a risky change is held, and not only recorded.
func (p Policy) Enforces() bool { return p.Mode == "enforce" || p.InProduction() }

// Budget bounds an agent's run. Zero is no limit.
type Budget struct {
	// Enabled has given the usual value to each limit that had none.
	Enabled  bool     `toml:"enabled,omitempty" json:"enabled"`
	Calls    int      `toml:"calls,omitempty" json:"calls,omitempty"`
	Duration Duration `toml:"duration,omitempty" json:"duration,omitzero"`
	Repeats  int      `toml:"repeats,omitempty" json:"repeats,omitempty"`
}

func (b Budget) or(other Budget) Budget {
	return Budget{b.Enabled || other.Enabled, cmp.Or(b.Calls, other.Calls), cmp.Or(b.Duration, other.Duration), cmp.Or(b.Repeats, other.Repeats)}
}

// budgetOver returns the file's budget on top of another.
func (f *file) budgetOver(parent Budget) Budget {
	switch bare := f.sets("budget") && f.Budget == (Budget{}); {
	case f.sets("budget.enabled") && !f.Budget.Enabled:
		return Budget{}
	case f.Budget.Enabled, bare:
		return f.Budget.or(parent).or(Budget{true, 150, Duration{time.Hour}, 4})
	}
	return f.Budget.or(parent)
}

// Duration is a length of time, written like 90s or 1h30m.
type Duration struct{ Length time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Length, err = time.ParseDuration(string(text)); err != nil || d.Length <= 0 {
		return amountError{string(text), `a length of time; write it like "90s" or "1h30m"`}
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.Length.String()), nil }

// cleanPolicyItem keeps a leading "!", which takes an item of the extended profile away.
func cleanPolicyItem(key, written string) (string, error) {
	item := strings.TrimPrefix(written, "!")
	switch {
	case key == "policy.protected", key == "policy.rebuildable":
		cleaned, err := cleanPath(item)
		if err == nil && strings.IndexAny(cleaned, "/~$") == 0 {
			err = errors.New("is not relative; write it like *.pem or db/migrations, which match at any depth")
		}
		return written[:len(written)-len(item)] + cleaned, cmp.Or(err, checkPattern(cleaned, true))
	case strings.Trim(item, "* \t") == "":
		return "", errors.New("says nothing; remove it")
	case key == "policy.allow":
		template, err := Template(item)
		return written[:len(written)-len(item)] + template, err
	}
	return strings.TrimSpace(written), nil
}

func withoutRemoved(list []string) []string {
	if !slices.ContainsFunc(list, func(item string) bool { return item[0] == '!' }) {
		return list
	}
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return item[0] == '!' || slices.Contains(list, "!"+item) })
}

func (f *file) checkPolicy() error {
	for _, key := range []string{"policy.mode", "policy.environment"} {
		if value := *f.texts()[key]; f.sets(key) && !slices.Contains(policyChoices[key], value) {
			return f.problem(key, "", "%s is %q; use one of %q", key, value, policyChoices[key])
		}
	}
	for key, value := range map[string]int{"policy.many_files": f.Policy.ManyFiles, "budget.calls": f.Budget.Calls, "budget.repeats": f.Budget.Repeats} {
		if f.sets(key) && value < 1 {
			return f.problem(key, "", "%s is %d; use 1 or more, or leave it out", key, value)
		}
	}
	endpoint, err := url.Parse(f.Policy.ReviewerURL)
	switch p := f.Policy; {
	case p.ReviewerURL != "" && (err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https"):
		return f.problem("policy.reviewer_url", "", "policy.reviewer_url is %q; write it like http://localhost:11434/v1", p.ReviewerURL)
	case p.ReviewerURL != "" && p.ReviewerModel == "":
		return f.problem("policy.reviewer_url", "", "policy.reviewer_url needs policy.reviewer_model; name the model beside it")
	case f.sets("budget.enabled") && !f.Budget.Enabled && f.Budget != (Budget{}):
		return f.problem("budget.enabled", "", "budget.enabled is false, so the limits beside it would do nothing; remove it or them")
	}
	return nil
}

func (f *file) tightenPolicy(p *Profile) error {
	for key, choices := range policyChoices {
		own, now := *f.texts()[key], p.texts()[key]
		if f.sets(key) && slices.Index(choices, own) < slices.Index(choices, *now) {
			return f.loosens(p, key, own)
		}
		*now = cmp.Or(own, *now)
	}
	budget := f.budgetOver(p.Budget)
	if budget == (Budget{}) && p.Budget != budget {
		return f.loosens(p, "budget.enabled", "false")
	}
	p.Budget.Enabled = budget.Enabled
	return errors.Join(
		lower(f, p, "budget.calls", &p.Budget.Calls, budget.Calls), lower(f, p, "budget.repeats", &p.Budget.Repeats, budget.Repeats),
		lower(f, p, "budget.duration", &p.Budget.Duration.Length, budget.Duration.Length), lower(f, p, "policy.many_files", &p.Policy.ManyFiles, f.Policy.ManyFiles),
		lower(f, p, "policy.reviewer_timeout", &p.Policy.ReviewerTimeout.Length, f.Policy.ReviewerTimeout.Length),
	)
}
