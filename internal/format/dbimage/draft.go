package dbimage

import (
	"slices"
)

// Draft is a database as it is now, with changes laid over it.
type Draft struct {
	// Force overwrites what has changed since, and removes what was built later on something that goes.
	Force bool
	// Forced has the objects that Force overwrote, and Advanced the sequences that stay where later use has left them.
	Forced, Advanced []string

	now   *Image
	items map[string]*Item
	order []string
}

// Conflict is an object that is in the way.
type Conflict struct {
	// Reason continues a sentence that starts with the name.
	Name, Reason string
	// Lasting means that Force would not help.
	Lasting bool
}

// NewDraft starts from a database's current image.
func NewDraft(now *Image) *Draft {
	d := &Draft{now: now, items: now.ByKey()}
	for _, item := range now.Items {
		d.order = append(d.order, item.Key)
	}
	return d
}

// Add lays a change over the draft. An item has no conflict if it is as the change expects, or is already as the change would leave it.
func (d *Draft) Add(pairs []Pair) (conflicts []Conflict) {
	for _, pair := range pairs {
		item := pair.Either()
		now := d.items[item.Key]
		switch {
		case now.Same(pair.After):
			continue
		case now.Same(pair.Before):
		case item.Sequence != nil:
			if !d.takesPosition(now, pair) {
				continue
			}
		case d.Force:
			d.Forced = append(d.Forced, item.Of.Name)
		default:
			conflicts = append(conflicts, Conflict{Name: item.Of.Name, Reason: whyDifferent(item, pair.Before, now)})
			continue
		}
		if d.items[item.Key] = pair.After; now == nil {
			d.order = append(d.order, item.Key)
		}
	}
	return conflicts
}

// takesPosition decides on a sequence that has been used since. Going back would hand out its values twice, so it only goes forward.
func (d *Draft) takesPosition(now *Item, pair Pair) bool {
	if now == nil || pair.After == nil {
		return pair.After == nil
	}
	if wanted, last := pair.After.Sequence, now.Sequence.Last; wanted.Last == last && wanted.Drawn || wanted.Last != last && wanted.Last > last != wanted.Descending {
		return true
	}
	d.Advanced = append(d.Advanced, now.Name)
	return false
}

func whyDifferent(item, expected, now *Item) string {
	is := "is a " + string(item.Of.Type)
	switch {
	case now == nil && item.Name == item.Of.Name:
		return is + " that was dropped"
	case expected == nil && item.Name == item.Of.Name:
		return is + " that was created again"
	case item.Rows != nil:
		return is + " whose rows were changed"
	}
	return is + " whose definition was changed"
}

// Finish returns the change from the database as it is to the draft.
func (d *Draft) Finish(url string) (Change, []Conflict) {
	conflicts, was, stranded := []Conflict(nil), d.now.ByKey(), map[string]bool{}
	for again := true; again; {
		again = false
		for _, key := range d.order {
			item, missing := d.items[key], d.missingNeed(key)
			switch {
			case missing == "":
				continue
			case was[missing] == nil || was[key] == nil:
				conflicts = append(conflicts, Conflict{Name: item.Of.Name, Reason: "cannot be there without " + missing, Lasting: true})
			case d.Force:
				d.Forced = append(d.Forced, item.Of.Name)
			case !stranded[missing]: // Otherwise the conflict has been reported for what this item needs.
				conflicts = append(conflicts, Conflict{Name: was[missing].Of.Name, Reason: "is needed by " + item.Name + ", which would stay"})
			}
			d.items[key], stranded[key], again = nil, true, true
		}
	}
	target, listed := &Image{}, map[string]bool{}
	for _, key := range d.order {
		if item := d.items[key]; item != nil && !listed[key] {
			target.Items, listed[key] = append(target.Items, *item), true
		}
	}
	return Diff(url, d.now, target), conflicts
}

func (d *Draft) missingNeed(key string) string {
	if item := d.items[key]; item != nil {
		if at := slices.IndexFunc(item.Needs, func(need string) bool { return d.items[need] == nil }); at >= 0 {
			return item.Needs[at]
		}
	}
	return ""
}

// With returns the image after pairs that start from it. Each item comes after those that it needs.
func (m *Image) With(pairs []Pair) *Image {
	items, keys := m.ByKey(), []string(nil)
	for _, item := range m.Items {
		keys = append(keys, item.Key)
	}
	for _, pair := range pairs {
		items[pair.Either().Key], keys = pair.After, append(keys, pair.Either().Key)
	}
	next := &Image{Uncovered: m.Uncovered}
	var add func(key string)
	add = func(key string) {
		if item := items[key]; item != nil {
			delete(items, key)
			for _, need := range item.Needs {
				add(need)
			}
			next.Items = append(next.Items, *item)
		}
	}
	for _, key := range keys {
		add(key)
	}
	return next
}
