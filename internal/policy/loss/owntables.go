package loss

import (
	"slices"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dbrows"
)

// mostOwnRows bounds the lost rows that are looked for among those that the agent added.
const mostOwnRows = 1 << 20

// madeByAgent reports whether all that a table has lost is what the agent put there, as when a test suite cleans up after itself.
func (j tableJudge) madeByAgent(lost tableLoss) bool {
	var additions []table
	var ownColumns []string
	name, current, unbroken := lost.name, lost.before, true
	for _, tables := range j.earlier() {
		at := slices.IndexFunc(tables, func(t table) bool { return t.name == name })
		if at < 0 {
			continue
		}
		step := tables[at]
		if step.after == nil {
			break
		}
		// A gap between the agent's changes is someone else's change.
		unbroken = unbroken && (&dbimage.Item{Rows: step.after}).Same(&dbimage.Item{Rows: current})
		// Rows that came from another table are the agent's only if they were so there.
		source := slices.IndexFunc(tables, func(t table) bool {
			return t.name != name && countOf(t.after) < countOf(t.before) && t.movedTo(j.blobs, []table{step})
		})
		switch current = step.before; {
		case source >= 0 && step.before == nil:
			name, current = tables[source].name, tables[source].before
		case source >= 0:
			unbroken = false
		case unbroken && countOf(step.before) == 0:
			return true
		default:
			if additions = append(additions, step); unbroken && len(columnsOnlyIn(step.before, step.after)) == 0 {
				ownColumns = append(ownColumns, columnsOnlyIn(step.after, step.before)...)
			}
		}
	}
	if len(ownColumns) > 0 && countOf(lost.after) > 0 {
		lost = table{lost.name, without(lost.before, ownColumns), lost.after}.lost(j.blobs)
	}
	return len(lost.columns) == 0 && !lost.unread && (lost.rows() == 0 || j.wereAdded(lost, additions))
}

// wereAdded reports whether earlier changes have added each row that is lost, by its key.
func (j tableJudge) wereAdded(lost tableLoss, steps []table) bool {
	if len(steps) == 0 || lost.rows() > mostOwnRows {
		return false
	}
	removed, overwritten := map[dbrows.ID]int{}, map[dbrows.ID]bool{}
	_, err := dbrows.Compare(j.blobs, lost.before, lost.after, dbrows.Options{Visit: func(kind dbrows.Kind, id dbrows.ID) {
		if kind == dbrows.Removed {
			removed[id]++
		}
		if kind == dbrows.Overwritten {
			overwritten[id] = true
		}
	}})
	// One changed row of someone else's is no loss, unless it is all that there is to judge.
	isSettled := func() bool {
		return len(removed) == 0 && (len(overwritten) == 0 || len(overwritten) == 1 && !lost.isOneUpdate())
	}
	for i := 0; i < len(steps) && err == nil && !isSettled(); i++ {
		var added []dbrows.ID
		var found dbrows.Difference
		found, err = dbrows.Compare(j.blobs, steps[i].before, steps[i].after, dbrows.Options{Visit: func(kind dbrows.Kind, id dbrows.ID) {
			if kind == dbrows.Added && len(added) < mostOwnRows && (removed[id] > 0 || overwritten[id]) {
				added = append(added, id)
			}
		}})
		// Without a key, rows that were only changed look added. Those of a table that the agent filled are found above.
		if !found.Keyed() && found.Removed > 0 && found.Added <= found.Removed {
			continue
		}
		for _, id := range added {
			if removed[id]--; removed[id] <= 0 {
				delete(removed, id)
			}
			delete(overwritten, id)
		}
	}
	return err == nil && isSettled()
}
