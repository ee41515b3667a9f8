package verbs

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
)

// group is the changes of one kind below a directory, or a single one.
type group struct {
	api.FileStat
	first, count int
}

// mostLines is the longest list that is printed to a terminal by default.
const mostLines = 40

// summary groups a list of any length as it arrives, by directory, at the greatest depth that keeps it short.
type summary struct {
	total int
	first []group // These are the first changes, one to a group.
	// byDepth has the groups at each depth from 1, as far as they are few.
	byDepth   []map[[3]string]group
	ungrouped int
}

func (s *summary) add(stat api.FileStat) {
	const deepest, mostGroups = 11, 20_000
	for s.total == 0 && len(s.byDepth) < deepest {
		s.byDepth = append(s.byDepth, map[[3]string]group{})
	}
	single := group{stat, s.total, 1}
	if s.total++; s.total <= mostLines {
		s.first = append(s.first, single)
	}
	for i, groups := range s.byDepth {
		switch key := single.key(i + 1); {
		case groups[key].count > 0:
			groups[key] = groups[key].with(stat, key)
		case i > 0 && len(groups) == mostLines:
			s.byDepth = s.byDepth[:i]
			return
		case len(groups) == mostGroups:
			s.ungrouped++
		default:
			groups[key] = single
		}
	}
}

// groups returns one group for each change if there are few, and otherwise the largest. It also returns how many changes are left over.
func (s *summary) groups() (groups []group, rest int) {
	if s.total <= mostLines {
		return s.first, 0
	}
	groups = slices.SortedFunc(maps.Values(s.byDepth[len(s.byDepth)-1]), func(a, b group) int { return cmp.Or(b.count-a.count, a.first-b.first) })
	rest = s.ungrouped
	for _, left := range groups[min(mostLines, len(groups)):] {
		rest += left.count
	}
	return slices.SortedFunc(slices.Values(groups[:min(mostLines, len(groups))]), func(a, b group) int { return a.first - b.first }), rest
}

// summarize is summary.groups for a list that is at hand. With whole, each change is a group.
func summarize(stats []api.FileStat, whole bool) (groups []group, rest int) {
	var s summary
	for i, stat := range stats {
		if whole {
			groups = append(groups, group{stat, i, 1})
		} else {
			s.add(stat)
		}
	}
	if whole {
		return groups, 0
	}
	return s.groups()
}

// key returns what a single change has in common with the others of its group at a depth.
func (g group) key(depth int) [3]string {
	key := [3]string{g.Change.Change, dirAt(g.Path, depth)}
	if g.Database != "" {
		key = [3]string{g.Type, g.Path, g.Database}
	} else if path.IsAbs(g.From) {
		key[2] = dirAt(g.From, depth)
	}
	return key
}

func (g group) with(stat api.FileStat, key [3]string) group {
	g.Change, g.Binary = api.Change{Path: key[1], Change: key[0], Type: "directory"}, false
	if key[2] != key[1] {
		g.From = key[2]
	}
	g.count, g.Insertions, g.Deletions = g.count+1, g.Insertions+stat.Insertions, g.Deletions+stat.Deletions
	return g
}

// dirAt returns the directory of a path, cut to a depth below the workspace, home or the root.
func dirAt(name string, depth int) string {
	if home := shell.Home(); home != "" && strings.HasPrefix(name, home+"/") {
		depth += strings.Count(home, "/")
	} else if path.IsAbs(name) {
		depth++
	}
	names := strings.SplitN(name, "/", depth+1)
	return cmp.Or(strings.Join(names[:max(1, min(depth, len(names)-1))], "/"), name)
}

func (g group) name() string {
	if g.count == 1 {
		return shell.ChangeName(g.Change)
	}
	return fmt.Sprintf("%s (%d paths)", shell.ChangeName(g.Change), g.count)
}
