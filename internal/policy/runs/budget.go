package runs

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"clawrun/internal/config/session"
	"clawrun/profiles"
)

// Spending is what a run has used.
type Spending struct {
	Began time.Time `json:"began"`
	Calls int       `json:"calls"`
	// Repeats counts, by key, how often each call was made since another call last changed a file.
	Repeats map[string]int `json:"repeats"`
	Last    string         `json:"last"`
}

func (s *Store) fileOf(run string) string { return filepath.Join(s.Dir, session.Key("budget "+run)) }

func (r *Run) load() *Spending {
	if r.spending == nil {
		r.spending = &Spending{Began: time.Now(), Repeats: map[string]int{}}
		if text, err := os.ReadFile(r.file); err == nil {
			_ = json.Unmarshal(text, r.spending) // A torn file starts the count again.
		}
	}
	return r.spending
}

func (r *Run) save() {
	text, _ := json.Marshal(r.spending)
	if os.MkdirAll(filepath.Dir(r.file), 0o700) == nil {
		_ = os.WriteFile(r.file, text, 0o600) // If this fails, the count goes on in memory.
	}
}

// exceeds says which limit stands in the way of any further call, or returns "".
func (s *Spending) exceeds(budget profiles.Budget) string {
	switch {
	case budget.Calls > 0 && s.Calls >= budget.Calls:
		return fmt.Sprintf("this run has used its %d calls (budget.calls)", budget.Calls)
	case budget.Duration.Length > 0 && time.Since(s.Began) > budget.Duration.Length:
		return fmt.Sprintf("this run has used its time, %v (budget.duration)", budget.Duration.Length)
	}
	return ""
}

// Spent says which limit the run has reached, or returns "". It counts no call.
func (r *Run) Spent(budget profiles.Budget) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.load().exceeds(budget)
}

// Spend counts a call, unless that would pass the budget. It then says which limit stands in the way.
func (r *Run) Spend(budget profiles.Budget, call string) (spent Spending, exceeded string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, key := r.load(), session.Key("call "+call)
	switch exceeded = s.exceeds(budget); {
	case exceeded != "":
		return *s, exceeded
	case budget.Repeats > 0 && s.Repeats[key] >= budget.Repeats:
		return *s, fmt.Sprintf("this run has made that very call %d times, with nothing else changed in between (budget.repeats)", budget.Repeats)
	}
	s.Calls, s.Repeats[key], s.Last = s.Calls+1, s.Repeats[key]+1, key
	r.save()
	return *s, ""
}

// Changed notes that the last call changed a file. Other calls may now give new results, so their repeats start again.
func (r *Run) Changed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.spending; s != nil {
		maps.DeleteFunc(s.Repeats, func(key string, _ int) bool { return key != s.Last })
		r.save()
	}
}
