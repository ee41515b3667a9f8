package profiles

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Supervisor says what an agent's hook does at the end of each turn.
type Supervisor struct {
	// Enabled alone has a dead run recorded and reported.
	Enabled bool `toml:"enabled,omitempty" json:"enabled"`
	Retries int  `toml:"retries,omitempty" json:"retries"`
	// Contract is a file of checks. It is absolute once the profile is loaded.
	Contract string `toml:"contract,omitempty" json:"contract,omitempty"`
	// Checks has the model at policy.reviewer_url write the checks of a request that Contract does not cover.
	Checks    bool `toml:"checks,omitempty" json:"checks"`
	FixRounds int  `toml:"fix_rounds" json:"fix_rounds"`
	CheckWork bool `toml:"check_work,omitempty" json:"check_work"`
}

// Claude Code ends a turn after eight hooks in a row have sent it back, which is what these and check_work add up to.
const mostRetries, mostFixRounds, usualFixRounds = 3, 4, 2

func (s *Supervisor) switches() map[string]*bool {
	return map[string]*bool{"supervisor.enabled": &s.Enabled, "supervisor.checks": &s.Checks, "supervisor.check_work": &s.CheckWork}
}

func (s *Supervisor) counts() map[string]*int {
	return map[string]*int{"supervisor.retries": &s.Retries, "supervisor.fix_rounds": &s.FixRounds}
}

func (f *file) checkSupervisor() error {
	for key, most := range map[string]int{"supervisor.retries": mostRetries, "supervisor.fix_rounds": mostFixRounds} {
		if count := *f.Supervisor.counts()[key]; count < 0 || count > most {
			return f.problem(key, "", "%s is %d; use 0 to %d", key, count, most)
		}
	}
	return nil
}

// supervise puts the file's [supervisor] on top of the one that merged has inherited.
func (f *file) supervise(merged *Profile) error {
	s := &merged.Supervisor
	if f.Supervisor.Enabled && !s.Enabled {
		s.FixRounds = usualFixRounds
	}
	replace(f, s.switches(), f.Supervisor.switches())
	replace(f, s.counts(), f.Supervisor.counts())
	if f.sets("supervisor.contract") {
		s.Contract = f.Supervisor.Contract
		if home, inHome := strings.CutPrefix(s.Contract, "~/"); inHome {
			s.Contract = filepath.Join(os.Getenv("HOME"), home)
		} else if s.Contract != "" && !filepath.IsAbs(s.Contract) {
			beside := filepath.Join(filepath.Dir(f.source), s.Contract)
			absolute, _ := filepath.Abs(beside)
			s.Contract = cmp.Or(absolute, beside)
		}
		if s.Contract != "" {
			merged.Files = add(merged.Files, []string{s.Contract}) // That has it guarded, as the profile is.
		}
	}
	switch {
	case !s.Enabled && f.Supervisor != (Supervisor{}):
		return f.problem("supervisor", "", "the supervisor is off, so its other keys would do nothing; set supervisor.enabled = true, or remove them")
	case !s.Enabled:
		*s = Supervisor{}
	case s.Checks && merged.Policy.ReviewerURL == "":
		return f.problem("supervisor", "", "supervisor.checks needs a model; set policy.reviewer_url and policy.reviewer_model, or use supervisor.contract")
	}
	return nil
}

// keepSupervisor refuses the whole table, since each key either runs commands, spends the user's tokens, or ends a check.
func (f *file) keepSupervisor(*Profile) error {
	if f.sets("supervisor") {
		return f.problem("supervisor", "", "a workspace's file can only tighten, so it cannot change the supervisor; move that table to a profile of your own")
	}
	return nil
}
