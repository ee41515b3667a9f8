package report

import (
	"cmp"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/format/dbimage"
	"clawrun/snapshot"
)

// DatabaseChanges lists each changed object once, as clients see it.
func DatabaseChanges(summaries []dbimage.Summary) (changes []api.Change) {
	for _, summary := range dbimage.NetEffects(summaries) {
		for _, effect := range summary.Effects {
			changes = append(changes, ObjectChange(summary.URL, effect))
		}
	}
	return changes
}

// ObjectChange returns an effect on the database at a URL as clients see it.
func ObjectChange(url string, effect dbimage.Effect) api.Change {
	change := api.Change{Path: effect.Name, Change: string(effect.Kind), Type: string(effect.Type), Database: url}
	if effect.Type == dbimage.TypeTable {
		change.RowsBefore, change.RowsAfter = &effect.RowsBefore, &effect.RowsAfter
	}
	return change
}

// DatabasesOf returns the summaries of a set that has no record.
func DatabasesOf(set snapshot.ChangeSet) (summaries []dbimage.Summary) {
	for _, change := range set.Databases() {
		summaries = append(summaries, change.Summary)
	}
	return summaries
}

// Tables picks the changes that tell a reader most: the greatest losses, and then tables before other objects.
func Tables(summaries []dbimage.Summary) api.Tables {
	changes := DatabaseChanges(summaries)
	weight := func(c api.Change) int64 {
		if c.RowsBefore == nil {
			return -1
		}
		return max(0, *c.RowsBefore-*c.RowsAfter)
	}
	slices.SortStableFunc(changes, func(a, b api.Change) int { return cmp.Compare(weight(b), weight(a)) })
	return slices.Clone(changes[:min(len(changes), api.MostTables+1)])
}
