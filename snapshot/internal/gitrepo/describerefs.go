package gitrepo

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"clawrun/internal/format/gitchange"
	"clawrun/snapshot/internal/reftable"
)

// move is a ref with its raw IDs before and after, of which one may be "".
type move struct{ ref, old, now string }

// mostSingly refs of one kind are described one by one. More are counted.
const mostSingly = 4

func (d *description) moves() (moves []move) {
	var names []string
	if d.touches(tablesList) {
		names = differing(d.before.refs(), d.after.refs())
	} else if d.touches(packedRefs) {
		names = differing(d.before.packedRefs(), d.after.packedRefs())
	}
	for _, name := range d.names {
		if change := d.changed[name]; strings.HasPrefix(name, "refs/") && !strings.HasSuffix(name, ".lock") && (change.Before.IsFile() || change.After.IsFile()) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if m := (move{name, d.before.readRef(name).ID, d.after.readRef(name).ID}); m.old != m.now && name != stash {
			moves = append(moves, m)
		}
	}
	return moves
}

func (d *description) refChanges() (changes gitchange.Changes) {
	type class struct {
		kind   gitchange.Kind
		action gitchange.Action
	}
	groups, classes := map[class][]move{}, []class(nil)
	for _, m := range d.moves() {
		key := class{gitchange.OfRef(m.ref).Kind, actionOf(m.old, m.now, gitchange.Moved)}
		if groups[key] == nil {
			classes = append(classes, key)
		}
		groups[key] = append(groups[key], m)
	}
	for _, key := range classes {
		created := class{key.kind, gitchange.Created}
		if gone, come := groups[key], groups[created]; key.action == gitchange.Deleted && len(gone) == 1 && len(come) == 1 && gone[0].old == come[0].now {
			c := gitchange.OfRef(come[0].ref)
			c.Action, c.From, c.New = gitchange.Renamed, gitchange.OfRef(gone[0].ref).Name, d.commit(come[0].now)
			changes, groups[key], groups[created] = append(changes, c), nil, nil
		}
	}
	for _, key := range classes {
		if group := groups[key]; len(group) > mostSingly {
			changes = append(changes, d.ofMany(key.kind, key.action, group))
			continue
		}
		for _, m := range groups[key] {
			changes = append(changes, d.ofMove("", m))
		}
	}
	return changes
}

func (d *description) ofMany(kind gitchange.Kind, action gitchange.Action, moves []move) gitchange.Change {
	var names, left []string
	for _, m := range moves {
		if names = append(names, gitchange.OfRef(m.ref).Name); m.old != "" {
			left = append(left, m.old)
		}
	}
	c := listed(kind, action, names)
	if c.Uncounted = kind == gitchange.Branch && len(left) > d.budget; kind == gitchange.Branch && left != nil && !c.Uncounted {
		d.countUnmerged(&c, left...)
	}
	return c
}

func (d *description) countUnmerged(c *gitchange.Change, tips ...string) {
	var counted bool
	c.Unmerged, counted = d.unmerged(tips...)
	c.Uncounted = !counted
}

// ofMove describes one ref, which is a worktree's if own is that worktree's directory.
func (d *description) ofMove(own string, m move) gitchange.Change {
	c := gitchange.OfRef(m.ref)
	isWork := c.Kind == gitchange.Branch || c.Kind == gitchange.Head
	var log []logEntry
	if isWork && m.now != "" {
		if log = d.logged(own, m.ref); m.old == "" && len(log) > 0 && !d.undoing {
			m.old = log[0].old // In old history, only the reflog may still say where a packed branch was.
		}
	}
	c.Action, c.Old, c.New = actionOf(m.old, m.now, gitchange.Moved), d.commit(m.old), d.commit(m.now)
	switch {
	case c.Action == gitchange.Created && len(log) > 0 && log[0].command() == "commit (initial)":
		d.compare(&c, m, log)
	case c.Action == gitchange.Deleted && (isWork || c.Kind == gitchange.Tag) && d.node(m.old) != nil:
		d.countUnmerged(&c, m.old)
	case c.Action == gitchange.Deleted:
		c.Uncounted = isWork
	case c.Action == gitchange.Moved && (isWork || c.Kind == gitchange.RemoteBranch):
		if d.compare(&c, m, log); isWork && c.Dropped.Count > 0 && c.Action != gitchange.Amended && c.Action != gitchange.Rebased {
			d.countUnmerged(&c, m.old)
		}
	}
	return c
}

// compare counts the commits between two places of a ref. The commits say what kind of move it is, and the reflog only chooses the word.
func (d *description) compare(c *gitchange.Change, m move, log []logEntry) {
	now := d.node(m.now)
	if now != nil && slices.Equal(now.parents, []string{m.old}) {
		c.Gained = gitchange.Commits{Count: 1, Newest: []gitchange.Commit{c.New}}
	} else {
		var gainedAll, droppedAll bool
		c.Gained, gainedAll = d.only([]string{m.now}, []string{m.old})
		c.Dropped, droppedAll = d.only([]string{m.old}, []string{m.now})
		if c.Uncounted = !gainedAll || !droppedAll; c.Uncounted {
			c.Gained, c.Dropped = gitchange.Commits{}, gitchange.Commits{}
			return
		}
	}
	last, made := "", 0
	for _, entry := range log {
		if last = entry.command(); slices.Contains([]string{"commit", "commit (initial)", "cherry-pick", "commit (cherry-pick)", "revert", "am"}, last) {
			made++
		}
	}
	switch {
	case c.Gained.Count == 0:
		c.Action = gitchange.Reset
	case c.Dropped.Count == 0 && made == c.Gained.Count:
		c.Action = gitchange.Committed
	case c.Dropped.Count == 0 && len(now.parents) > 1 && now.parents[0] == m.old && len(log) > 0 && !strings.HasSuffix(log[len(log)-1].message, "Fast-forward"):
		c.Action = gitchange.Merged
	case c.Dropped.Count == 0:
		c.Action = gitchange.Advanced
	case last == "commit (amend)" && c.Dropped.Count == 1 && c.Gained.Count == 1:
		c.Action = gitchange.Amended
	case strings.HasSuffix(last, "(finish)"):
		c.Action = gitchange.Rebased
	}
}

// logEntry is a line of a reflog.
type logEntry struct{ old, message string }

// command returns the start of the message, such as "commit (amend)".
func (e logEntry) command() string {
	command, _, _ := strings.Cut(e.message, ":")
	return command
}

// logged returns the entries that the change adds to a ref's log, oldest first.
func (d *description) logged(own, ref string) (entries []logEntry) {
	if d.after.format().tables {
		logs, since := d.newLogs(own, ref), d.before.stack(own, reftable.NoLogs).Last
		for _, key := range slices.SortedFunc(maps.Keys(logs), func(a, b reftable.LogKey) int { return cmp.Compare(a.Index, b.Index) }) {
			if log := logs[key]; key.Index > since && log != (reftable.Log{}) {
				entry := logEntry{message: strings.TrimSpace(log.Message())}
				if strings.Trim(log.Old, "\x00") != "" {
					entry.old = log.Old
				}
				entries = append(entries, entry)
			}
		}
		return entries
	}
	const longest = 256 << 10
	change, start := d.changed[own+"logs/"+ref], int64(0)
	if change.Before.IsFile() {
		start = change.Before.Content.Size
	}
	if !change.After.IsFile() || change.After.Content.Size <= start || change.After.Content.Size-start > longest {
		return nil
	}
	file, err := d.after.Open(change.Path)
	if err != nil {
		return nil
	}
	defer file.Close()
	added := make([]byte, change.After.Content.Size-start)
	size, _ := file.ReadAt(added, start) // The entries that could be read still count.
	for line := range strings.Lines(string(added[:size])) {
		digits, _, _ := strings.Cut(line, " ")
		_, message, _ := strings.Cut(line, "\t")
		entries = append(entries, logEntry{parseID(digits), strings.TrimSpace(message)})
	}
	return entries
}

// newLogs returns what the tables that the change adds have of a ref's log.
func (d *description) newLogs(own, ref string) map[reftable.LogKey]reftable.Log {
	logs := map[reftable.LogKey]reftable.Log{}
	for _, name := range tableNames(d.after.file(own + tablesList)) {
		if name = own + tablesDir + "/" + name; !d.touches(name) {
			continue
		}
		if table, err := reftable.Parse(d.after.file(name), ref); err == nil {
			maps.Copy(logs, table.Logs)
		}
	}
	maps.DeleteFunc(logs, func(key reftable.LogKey, _ reftable.Log) bool { return key.Ref != ref })
	return logs
}

// stashes returns the commit of each entry in the stash's log. An entry may still link to one that was dropped.
func (r *repository) stashes() (ids []string) {
	if r.format().tables {
		for key, log := range r.stack("", stash).Logs {
			if key.Ref == stash {
				ids = append(ids, idsInLog(reftable.Log{New: log.New})...)
			}
		}
		return ids
	}
	for line := range strings.Lines(string(r.file("logs/" + stash))) {
		if fields := strings.SplitN(line, " ", 3); len(fields) == 3 && parseID(fields[1]) != "" {
			ids = append(ids, parseID(fields[1]))
		}
	}
	return ids
}

func (d *description) stashChanges() (changes gitchange.Changes) {
	if !d.touches("logs/"+stash) && !d.touches(stash) &&
		(!d.touches(tablesList) || d.before.ref(stash) == d.after.ref(stash) && (d.after.ref(stash) == "" || len(d.newLogs("", stash)) == 0)) {
		return nil
	}
	read := func(side *repository) map[string]bool {
		ids := map[string]bool{}
		// Git lists no stash without the ref, whatever the log has.
		if top := side.ref(stash); top != "" {
			for _, id := range append(side.stashes(), top) {
				ids[id] = true
			}
		}
		return ids
	}
	was, is := read(d.before), read(d.after)
	ids := slices.Sorted(slices.Values(differing(was, is)))
	for _, action := range []gitchange.Action{gitchange.Deleted, gitchange.Created} {
		own := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return is[id] != (action == gitchange.Created) })
		c, commits := gitchange.Change{Kind: gitchange.Stash, Action: action}, gitchange.Commits{Count: len(own)}
		for _, id := range own[:min(len(own), mostSingly+1)] {
			commits.Newest = append(commits.Newest, d.commit(id))
		}
		switch {
		case len(own) == 0:
			continue
		case len(own) == 1 && action == gitchange.Created:
			c.New = commits.Newest[0]
		case len(own) == 1:
			c.Old = commits.Newest[0]
		case action == gitchange.Created:
			c.Count, c.Gained = len(own), commits
		default:
			c.Count, c.Dropped = len(own), commits
		}
		changes = append(changes, c)
	}
	return changes
}
