package api

import (
	"fmt"
	"slices"
	"strings"
)

// Title names a step, as in "attempt 2".
func (s Step) Title() string {
	switch {
	case s.Kind == StepSelfCheck:
		return "check your work"
	case s.Kind == StepFix:
		return fmt.Sprint("fix round ", s.Number)
	case s.Kind == StepChecks && s.Number > 0:
		return fmt.Sprint("checks after fix round ", s.Number)
	case s.Kind == StepChecks:
		return "checks"
	}
	return fmt.Sprint(s.Kind, " ", s.Number)
}

// Standing returns the outcome in words.
func (s Step) Standing() string { return strings.ReplaceAll(s.Outcome, "_", " ") }

// IsSetback reports whether a turn did not finish, a check failed, or the step was rolled back.
func (s Step) IsSetback() bool {
	if s.Kind == StepChecks {
		return s.Outcome == "failed" || slices.ContainsFunc(s.Checks, func(c CheckResult) bool { return c.Status == CheckFailed })
	}
	return s.Outcome != "finished" && s.Outcome != "kept"
}

// Tally counts the checks by their status, as in "2 passed, 1 failed".
func (s Step) Tally() string {
	counts := map[CheckStatus]int{}
	for _, check := range s.Checks {
		counts[check.Status]++
	}
	var parts []string
	for _, status := range []CheckStatus{CheckPassed, CheckFailed, CheckDismissed} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprint(counts[status], " ", status))
		}
	}
	return strings.Join(parts, ", ")
}

// Standing returns a check's status, with how its command ended if that was not well.
func (c CheckResult) Standing() string {
	if c.TimedOut {
		return string(c.Status) + ", timed out"
	} else if c.ExitCode != 0 {
		return fmt.Sprint(c.Status, ", exit ", c.ExitCode)
	}
	return string(c.Status)
}

// CheckReason is the reason of the discarded operation that a check leaves.
const CheckReason = "it was a check"
