package loss

import (
	"iter"
	"slices"

	"clawrun/snapshot"
)

// lineage finds the agent's own effects on a path.
type lineage struct {
	steps map[string][]step
	// large has the sets that are searched instead of being put in steps.
	large []largeSet
}

// step is an effect of the set with a given age. The newest set's is 0.
type step struct {
	age    int
	effect snapshot.Effect
}

type largeSet struct {
	age  int
	find func(path string) (snapshot.Effect, bool)
}

func newLineage(earlier iter.Seq[snapshot.ChangeSet]) *lineage {
	const mostMapped = 10_000
	l, age := &lineage{steps: map[string][]step{}}, 0
	for set := range earlier {
		var effects []snapshot.Effect
		for effect := range set.Effects() {
			if effects = append(effects, effect); len(effects) > mostMapped {
				l.large, effects = append(l.large, largeSet{age, set.Finder()}), nil
				break
			}
		}
		for _, effect := range effects {
			l.steps[effect.Path] = append(l.steps[effect.Path], step{age, effect})
		}
		age++
	}
	return l
}

// history returns the agent's own effects on a path, newest first.
func (c *Case) history(name string) (effects []snapshot.Effect) {
	if c.lineage == nil {
		c.lineage = newLineage(c.Earlier)
	}
	steps := slices.Clone(c.lineage.steps[name])
	for _, set := range c.lineage.large {
		if effect, found := set.find(name); found {
			steps = append(steps, step{set.age, effect})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return a.age - b.age })
	for _, s := range steps {
		effects = append(effects, s.effect)
	}
	return effects
}
