package gitindex

// Difference is a path whose entries differ between two indexes.
type Difference struct {
	Name string
	// Mode and ID are what the second index stages at the path. Both are zero if it stages nothing.
	Mode uint32
	ID   string
	// Unmerged means that the second index has a conflict there.
	Unmerged bool
}

// Differences returns the paths that are staged otherwise in after, in order. Neither index may be split.
func Differences(before, after *Index) (found []Difference) {
	old, now := before.entries, after.entries
	take := func(entries *[]entry, name string) (same []entry) {
		n := 0
		for n < len(*entries) && (*entries)[n].name == name {
			n++
		}
		same, *entries = (*entries)[:n], (*entries)[n:]
		return same
	}
	for len(old)+len(now) > 0 {
		var d Difference
		if len(now) == 0 || len(old) > 0 && old[0].name < now[0].name {
			d.Name = old[0].name
		} else {
			d.Name = now[0].name
		}
		if was, is := take(&old, d.Name), take(&now, d.Name); !sameEntries(was, is) {
			if len(is) > 0 {
				d.Mode, d.ID, d.Unmerged = is[0].mode(), string(is[0].fixed[statSize:][:after.hashSize]), after.stage(is[0]) != 0
			}
			found = append(found, d)
		}
	}
	return found
}
