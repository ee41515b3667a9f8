package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/team/chain"
)

const longestName = 100

func (d *device) name() string { return display.Clip(cmp.Or(d.Announced.Name, d.ID), longestName) }

// fullName quotes the name if need be, so that it cannot pass for another's name and ID.
func (d *device) fullName() string { return display.Word(d.name()) + " (" + d.ID + ")" }

// Labels maps each device's ID to what a person is shown: its name, and its ID too if another has that name.
func (f *Fleet) Labels() map[string]string {
	uses, labels := map[string]int{}, map[string]string{}
	for _, d := range f.devices {
		uses[d.name()]++
	}
	for id, d := range f.devices {
		if labels[id] = display.Word(d.name()); uses[d.name()] > 1 || d.name() != id && f.devices[d.name()] != nil {
			labels[id] = d.fullName()
		}
	}
	return labels
}

// named returns the devices with an ID, the start of one or a name, or all for "". A machine chooses its own name, so a whole ID wins.
func (f *Fleet) named(word string) ([]*device, error) {
	const shortestPrefix = 4
	if d := f.devices[word]; d != nil {
		return []*device{d}, nil
	}
	found := slices.DeleteFunc(slices.Collect(maps.Values(f.devices)), func(d *device) bool {
		return word != "" && d.name() != word && (len(word) < shortestPrefix || !strings.HasPrefix(d.ID, word))
	})
	if word != "" && len(found) == 0 {
		return nil, api.Fail(api.UnknownID, "no machine has the name or ID %q; `clawrun log --from %s` shows the machines", word, display.Word(f.url))
	}
	slices.SortFunc(found, func(a, b *device) int { return strings.Compare(a.ID, b.ID) })
	return found, nil
}

// Device returns the head of the one machine with a name, an ID or the start of one.
func (f *Fleet) Device(word string) (chain.Head, error) {
	found, err := f.named(word)
	switch {
	case err != nil:
		return chain.Head{}, err
	case word == "":
		return chain.Head{}, api.Fail(api.Misused, "name a machine with --device")
	case len(found) > 1:
		return chain.Head{}, api.Fail(api.UnknownID, "several machines match %q, %s and %s among them; give --device the ID", word, found[0].fullName(), found[1].fullName())
	}
	return found[0].Announced, nil
}
