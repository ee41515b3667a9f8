package dbimage

import (
	"cmp"
	"maps"
	"slices"
)

// Change takes a database from one image to another.
type Change struct {
	Summary `cbor:"1,keyasint"`
	Pairs   []Pair `cbor:"2,keyasint,omitempty"`
}

// Summary is what the journal keeps of a change. One without effects says that a command connected and changed nothing.
type Summary struct {
	URL     string   `cbor:"1,keyasint"`
	Effects []Effect `cbor:"2,keyasint,omitempty"`
	// Uncovered names what changed too, and is not in history.
	Uncovered []string `cbor:"3,keyasint,omitempty"`
	// Seen is when a command's change was found, in Unix nanoseconds. No two changes to one database have the same.
	Seen int64 `cbor:"4,keyasint,omitempty"`
}

// Pair is an item before and after. Either may be nil.
type Pair struct {
	Before *Item `cbor:"1,keyasint,omitempty"`
	After  *Item `cbor:"2,keyasint,omitempty"`
}

// Either returns the item as it was left or, if it was removed, as it was.
func (p Pair) Either() *Item { return cmp.Or(p.After, p.Before) }

// Effect is what happened to one object.
type Effect struct {
	Object `cbor:"1,keyasint"`
	Kind   Kind `cbor:"2,keyasint"`
	// The counts are those of a table, and zero on a side where it does not exist.
	RowsBefore int64 `cbor:"3,keyasint,omitempty"`
	RowsAfter  int64 `cbor:"4,keyasint,omitempty"`
}

// Kind says what happened to an object, in the words that are used for files.
type Kind string

// These are the kinds of effect.
const (
	Added    Kind = "added"
	Modified Kind = "modified"
	Deleted  Kind = "deleted"
	Moved    Kind = "metadata" // Only a sequence's position changed.
)

// Diff returns the change from one image to another.
func Diff(url string, before, after *Image) Change {
	change, was, is := Change{Summary: Summary{URL: url}}, before.ByKey(), after.ByKey()
	for i, item := range before.Items {
		if is[item.Key] == nil {
			change.Pairs = append(change.Pairs, Pair{Before: &before.Items[i]})
		}
	}
	for i, item := range after.Items {
		if !was[item.Key].Same(&item) {
			change.Pairs = append(change.Pairs, Pair{was[item.Key], &after.Items[i]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after.Uncovered)) {
		if old, known := before.Uncovered[name]; known && old != after.Uncovered[name] {
			change.Uncovered = append(change.Uncovered, name)
		}
	}
	if len(change.Pairs) > 0 {
		change.Effects = effectsOf(change.Pairs, before.rowCounts(), after.rowCounts())
	}
	return change
}

// rowCounts has every object of the image, with the number of its rows.
func (m *Image) rowCounts() map[Object]int64 {
	counts := map[Object]int64{}
	for _, item := range m.Items {
		if counts[item.Of] += 0; item.Rows != nil {
			counts[item.Of] += item.Rows.Count
		}
	}
	return counts
}

// effectsOf has one effect for each object. A sequence's position is listed only if nothing else of its object changed.
func effectsOf(pairs []Pair, before, after map[Object]int64) (effects []Effect) {
	listed := map[Object]bool{}
	for _, pair := range pairs {
		for _, item := range []*Item{pair.Before, pair.After} {
			if item == nil || item.Sequence != nil || listed[item.Of] {
				continue
			}
			listed[item.Of] = true
			effect := Effect{Object: item.Of, Kind: Modified, RowsBefore: before[item.Of], RowsAfter: after[item.Of]}
			if _, existed := before[item.Of]; !existed {
				effect.Kind = Added
			} else if _, exists := after[item.Of]; !exists {
				effect.Kind = Deleted
			}
			effects = append(effects, effect)
		}
	}
	for _, pair := range pairs {
		if item := pair.Either(); item.Sequence != nil && !listed[item.Of] {
			effects = append(effects, Effect{Object: Object{TypeSequence, item.Name}, Kind: Moved})
		}
	}
	slices.SortFunc(effects, func(a, b Effect) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type)) })
	return effects
}

// Inverse returns the pairs that take the change back.
func (c Change) Inverse() []Pair {
	pairs := make([]Pair, len(c.Pairs))
	for i, pair := range c.Pairs {
		pairs[i] = Pair{pair.After, pair.Before}
	}
	return pairs
}

// Shows reports whether the image has every item as the change left it.
func (m *Image) Shows(change Change) bool {
	items := m.ByKey()
	return !slices.ContainsFunc(change.Pairs, func(pair Pair) bool { return !items[pair.Either().Key].Same(pair.After) })
}

// Contents returns all that the change has in the store.
func (c Change) Contents() (contents []Content) {
	for _, pair := range c.Pairs {
		for _, item := range []*Item{pair.Before, pair.After} {
			if item != nil && item.Rows != nil {
				contents = append(contents, item.Rows.Data)
			}
		}
	}
	return contents
}

// Changed reports whether any of the changes has an effect.
func Changed(changes []Change) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return len(c.Pairs) > 0 })
}

// Servers are the real databases, which their holder has to itself.
type Servers interface {
	// Current returns a database as it is now.
	Current(url string) (*Image, error)
	// Prepare makes changes to what Current returned, in transactions that nobody else sees yet.
	Prepare(changes []Change) (Transaction, error)
}

// Transaction is a prepared change. One of its methods must end it.
type Transaction interface {
	Commit() error
	Abort()
}

// RefusedError means that a server would not take a change, as when a constraint would break, and that nothing was touched.
type RefusedError struct {
	// Name is the object that is in the way, and Reason continues a sentence that starts with it.
	Name, Reason string
	// InUse means that another connection has it locked, so that a later try may work.
	InUse bool
}

func (e *RefusedError) Error() string { return e.Name + " " + e.Reason }
