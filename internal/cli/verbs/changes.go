package verbs

import (
	"fmt"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
)

var changeColours = map[string]colour{"added": green, "deleted": red, "modified": yellow, "renamed": cyan}

func (a *app) printRest(groups []group, rest, total int, how string) {
	if rest > 0 {
		fmt.Fprintf(a.out, "  and %d more\n", rest)
	}
	if len(groups) < total {
		fmt.Fprintln(a.out, a.paint(faint, "  ("+how+" lists every path)"))
	}
}

// changeList prints changes as they arrive. On a terminal it summarises a long list, unless the whole list was asked for.
type changeList struct {
	app     *app
	git     api.GitAccount
	whole   bool
	how     string
	summary *summary
}

// listAccount prints what happened to repositories, and returns the list for the other changes. Git's own files are listed only with whole.
func (a *app) listAccount(git api.GitAccount, whole bool, how string) *changeList {
	a.printGit(git)
	l := &changeList{app: a, git: git, whole: whole, how: how}
	if !whole && onTerminal() {
		l.summary = &summary{}
	}
	return l
}

func (l *changeList) add(changes []api.Change) {
	if !l.whole {
		changes = l.git.Uncovered(changes)
	}
	for _, change := range changes {
		if stat := (api.FileStat{Change: change}); l.summary != nil {
			l.summary.add(stat)
		} else {
			l.print(group{FileStat: stat, count: 1})
		}
	}
}

func (l *changeList) end() {
	if l.summary == nil {
		return
	}
	groups, rest := l.summary.groups()
	for _, g := range groups {
		l.print(g)
	}
	l.app.printRest(groups, rest, l.summary.total, l.how)
}

func (l *changeList) print(g group) {
	fmt.Fprintf(l.app.out, "  %s  %s\n", l.app.paint(changeColours[g.Change.Change], fmt.Sprintf("%-8s", g.Change.Change)), g.name())
}

// printAccount is listAccount for changes that are at hand.
func (a *app) printAccount(git api.GitAccount, changes []api.Change, whole bool, how string) {
	list := a.listAccount(git, whole, how)
	list.add(changes)
	list.end()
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
