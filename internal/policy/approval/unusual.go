package approval

import (
	"fmt"

	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/loss"
	"clawrun/snapshot"
)

// An effect is far outside the earlier ones if it takes at least leastUnusual paths, and over unusualFactor times the most that those took.
const leastUnusual, unusualFactor = 20, 5

// Precedents has what earlier operations in a workspace did, of those that stand.
type Precedents struct{ OfCommand, OfIntent []snapshot.Summary }

func removed(s snapshot.Summary) int { return s.Deleted }
func altered(s snapshot.Summary) int { return s.Modified + s.Renamed + s.Metadata }

// AgainstHistory marks a finding whose effect is far outside what the same command, or failing that the same intent, did before.
// No allowance lets such a finding pass.
func (c *Case) AgainstHistory(f Finding, effect func() snapshot.Summary, precedents func() Precedents) Finding {
	if f.pathCount() < leastUnusual {
		return f
	}
	// A command that passes by itself, as one that removes build output does, needs a firmer habit, and only its removals count.
	allowed := c.needsAnswer(f) || c.standingGrant(f, c.Grants.First) != ""
	now := effect()
	if !allowed && (f.Asker == intent.User || now.Deleted <= 2*now.Added) {
		return f
	}
	known := precedents()
	earlier, same := known.OfCommand, "command"
	if len(earlier) == 0 {
		earlier, same = known.OfIntent, "intent"
	}
	var reason string
	switch mostRemoved, mostAltered := most(earlier, removed), most(earlier, altered); {
	case len(earlier) == 0, !allowed && (len(earlier) < 2 || mostRemoved == 0):
		return f
	case isFar(min(removed(now), f.pathCount()), mostRemoved):
		reason = fmt.Sprintf("removes %d paths, where the same %s removed at most %d before", removed(now), same, mostRemoved)
	case allowed && isFar(min(altered(now), f.pathCount()), mostAltered):
		reason = fmt.Sprintf("changes %d paths, where the same %s changed at most %d before", altered(now), same, mostAltered)
	default:
		return f
	}
	if f.unusual, f.Reason = true, reason+", and "+f.Reason; !loss.Serious(f.Level) {
		f.Level = intent.Medium
	}
	return f
}

func isFar(now, most int) bool { return now >= leastUnusual && now > unusualFactor*most }

func most(summaries []snapshot.Summary, count func(snapshot.Summary) int) (n int) {
	for _, s := range summaries {
		n = max(n, count(s))
	}
	return n
}
