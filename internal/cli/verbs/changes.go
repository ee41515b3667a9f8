package verbs

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
)

var changeColours = map[string]colour{"added": green, "deleted": red, "modified": yellow, "renamed": cyan}

// group is the changes of one kind below a directory, or a single one.
type group struct {
	api.FileStat
	first, count int
}

// mostLines is the longest list that is printed to a terminal by default.
const mostLines = 40

// summarize returns one group for each change if there are few. Otherwise it groups them by directory,
// at the greatest depth that keeps the list short. It also returns how many are left over.
func summarize(stats []api.FileStat, whole bool) (groups []group, rest int) {
	if whole || len(stats) <= mostLines {
		for i, stat := range stats {
			groups = append(groups, group{stat, i, 1})
		}
		return groups, 0
	}
	groups = groupAt(stats, 1)
	for depth := 2; depth < 12; depth++ {
		deeper := groupAt(stats, depth)
		if len(deeper) > mostLines {
			break
		}
		groups = deeper
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Or(b.count-a.count, a.first-b.first) })
	for _, left := range groups[min(mostLines, len(groups)):] {
		rest += left.count
	}
	return slices.SortedFunc(slices.Values(groups[:min(mostLines, len(groups))]), func(a, b group) int { return a.first - b.first }), rest
}

func groupAt(stats []api.FileStat, depth int) []group {
	groups := map[[3]string]group{}
	for i, stat := range stats {
		dir := dirAt(stat.Path, depth)
		key := [3]string{stat.Change.Change, dir}
		if stat.Database != "" {
			key = [3]string{stat.Type, stat.Path, stat.Database}
		} else if path.IsAbs(stat.From) {
			key[2] = dirAt(stat.From, depth)
		}
		found, known := groups[key]
		if !known {
			groups[key] = group{stat, i, 1}
			continue
		}
		found.Change, found.Binary = api.Change{Path: dir, Change: key[0], Type: "directory"}, false
		if key[2] != dir {
			found.From = key[2]
		}
		found.count, found.Insertions, found.Deletions = found.count+1, found.Insertions+stat.Insertions, found.Deletions+stat.Deletions
		groups[key] = found
	}
	return slices.Collect(maps.Values(groups))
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

func (a *app) printRest(groups []group, rest, total int, how string) {
	if rest > 0 {
		fmt.Fprintf(a.out, "  and %d more\n", rest)
	}
	if len(groups) < total {
		fmt.Fprintln(a.out, a.paint(faint, "  ("+how+" lists every path)"))
	}
}

// printChanges summarises a long list on a terminal, unless the whole list was asked for.
func (a *app) printChanges(changes []api.Change, whole bool, how string) {
	stats := make([]api.FileStat, len(changes))
	for i, change := range changes {
		stats[i].Change = change
	}
	groups, rest := summarize(stats, whole || !onTerminal())
	for _, g := range groups {
		fmt.Fprintf(a.out, "  %s  %s\n", a.paint(changeColours[g.Change.Change], fmt.Sprintf("%-8s", g.Change.Change)), g.name())
	}
	a.printRest(groups, rest, len(changes), how)
}

// printAccount lists what happened to repositories, and then the other changes. Git's own files are listed only with whole.
func (a *app) printAccount(git api.GitAccount, changes []api.Change, whole bool, how string) {
	a.printGit(git)
	if !whole {
		changes = git.Uncovered(changes)
	}
	a.printChanges(changes, whole, how)
}

func (a *app) printGit(git api.GitAccount) {
	for _, line := range git.Git.Lines() {
		fmt.Fprintf(a.out, "  %s  %s\n", a.paint(cyan, shell.GitLabel(line)), display.Harmless(display.Tildes(line, shell.Home())))
	}
}

// printDropped lists what an outcome's one line leaves out, such as the commits that were taken off a branch.
func (a *app) printDropped(git api.GitAccount) {
	for _, line := range git.Git.AfterSentence() {
		fmt.Fprintln(a.out, display.Harmless(line))
	}
}

func (a *app) printStats(stats []api.FileStat, whole bool) {
	groups, rest := summarize(stats, whole || !onTerminal())
	var rows table
	for _, g := range groups {
		size := g.Change.Change
		if g.Binary {
			size += ", binary"
		} else if g.Insertions+g.Deletions > 0 {
			size += ", " + a.paint(green, fmt.Sprint("+", g.Insertions)) + " " + a.paint(red, fmt.Sprint("-", g.Deletions))
		}
		rows = append(rows, []cell{{" " + g.name(), plain}, {"| " + size, plain}})
	}
	a.printTable(rows, 1)
	a.printRest(groups, rest, len(stats), "--all")
	insertions, deletions, objects := 0, 0, 0
	for _, stat := range stats {
		if insertions, deletions = insertions+stat.Insertions, deletions+stat.Deletions; stat.Database != "" {
			objects++
		}
	}
	if objects > 0 {
		fmt.Fprintf(a.out, " %s changed\n", count(objects, "database object"))
	}
	if objects == 0 || objects < len(stats) {
		fmt.Fprintf(a.out, " %s changed, %s(+), %s(-)\n", count(len(stats)-objects, "file"), count(insertions, "insertion"), count(deletions, "deletion"))
	}
}
