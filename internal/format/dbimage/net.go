package dbimage

import "slices"

// NetEffects joins the summaries of each database, which come oldest first, so that each object has one effect.
func NetEffects(summaries []Summary) (net []Summary) {
	places := map[string]map[Object]int{}
	for _, summary := range summaries {
		at := slices.IndexFunc(net, func(s Summary) bool { return s.URL == summary.URL })
		if at < 0 {
			at, net, places[summary.URL] = len(net), append(net, Summary{URL: summary.URL}), map[Object]int{}
		}
		joined, place := &net[at], places[summary.URL]
		for _, effect := range summary.Effects {
			if i, known := place[effect.Object]; known {
				joined.Effects[i] = joined.Effects[i].then(effect)
			} else {
				place[effect.Object], joined.Effects = len(joined.Effects), append(joined.Effects, effect)
			}
		}
		joined.Uncovered = slices.Compact(slices.Sorted(slices.Values(slices.Concat(joined.Uncovered, summary.Uncovered))))
	}
	for i := range net {
		net[i].Effects = slices.DeleteFunc(net[i].Effects, func(e Effect) bool { return e.Kind == "" })
	}
	return net
}

// Count returns how many objects have each kind of net effect.
func Count(summaries []Summary) map[Kind]int {
	counts := map[Kind]int{}
	for _, summary := range NetEffects(summaries) {
		for _, effect := range summary.Effects {
			counts[effect.Kind]++
		}
	}
	return counts
}

// then returns the effect of both in turn. It has no kind if the object came and went.
func (e Effect) then(next Effect) Effect {
	existed, exists := e.Kind != Added && e.Kind != "", next.Kind != Deleted
	switch e.RowsAfter = next.RowsAfter; {
	case !existed && !exists:
		e.Kind = ""
	case !existed:
		e.Kind = Added
	case !exists:
		e.Kind = Deleted
	case e.Kind != next.Kind:
		e.Kind = Modified
	}
	return e
}

// Loses reports whether the object was dropped, or has fewer rows.
func (e Effect) Loses() bool { return e.Kind == Deleted || e.RowsAfter < e.RowsBefore }

// Net joins the changes of each database, which come oldest first, so that each item has one pair.
func Net(changes []Change) (net []Change) {
	var summaries []Summary
	for _, change := range changes {
		summaries = append(summaries, change.Summary)
	}
	for _, summary := range NetEffects(summaries) {
		joined, place := Change{Summary: summary}, map[string]int{}
		for _, change := range changes {
			for i := 0; i < len(change.Pairs) && change.URL == summary.URL; i++ {
				pair := change.Pairs[i]
				if at, known := place[pair.Either().Key]; known {
					joined.Pairs[at].After = pair.After
				} else {
					place[pair.Either().Key], joined.Pairs = len(joined.Pairs), append(joined.Pairs, pair)
				}
			}
		}
		joined.Pairs = slices.DeleteFunc(joined.Pairs, func(p Pair) bool { return p.Before.Same(p.After) })
		net = append(net, joined)
	}
	return net
}
