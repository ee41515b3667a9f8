package approval

import (
	"math"

	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// overrideOf returns what the record keeps of an override that let a finding pass.
func (c *Case) overrideOf(f Finding) *snapshot.Override {
	kept := &snapshot.Override{Score: f.score()}
	for _, message := range c.Messages() {
		kept.Messages = append(kept.Messages, snapshot.Message{From: message.From, Text: secret.Mask(message.Text)})
	}
	return kept
}

// score puts a finding on a scale up to 100, by which overrides can be sorted for review. docs/policy.md has the same sum.
func (f Finding) score() int {
	const perLevel, perTenfold, final, perWarning, top = 20, 3, 10, 5, 100
	score := perLevel * f.Level.Rank()
	if f.pathCount() == 0 {
		score += final
	} else {
		score += perTenfold * int(math.Log10(float64(f.pathCount())+0.5))
	}
	for _, warning := range []bool{f.Asker == intent.Echo, f.grave, f.unusual} {
		if warning {
			score += perWarning
		}
	}
	return min(score, top)
}
