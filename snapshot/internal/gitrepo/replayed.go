package gitrepo

import (
	"bytes"
	"slices"
)

// nearCopies is how many commits are searched for the copies of dropped ones.
const nearCopies = 300

// livesOn reports whether the work of the dropped commits is in other commits, after a squash merge or a rebase.
func (p *Pair) livesOn(drop Drop, old, now string) bool {
	if drop.Deleted {
		return p.wasSquashed(old)
	}
	return p.wereReplayed(drop.Commits, now)
}

// wasSquashed reports whether a commit that is kept has the same files as a tip. An ancestor does not count, since the tip may have reverted work.
func (p *Pair) wasSquashed(tip string) bool {
	tree, ancestors := p.before.named(tip, "tree"), p.before.ancestry([]string{tip}, "", nearCopies)
	for id := range p.after.ancestry(p.after.tips(), "", nearCopies) {
		if len(tree) > 0 && !ancestors[id] && slices.Equal(tree, p.after.named(id, "tree")) {
			return true
		}
	}
	return false
}

// wereReplayed reports whether each commit has a copy below the new tip, on other parents. One on the same parents has been amended.
func (p *Pair) wereReplayed(commits []string, tip string) bool {
	copies := map[string][]string{}
	old := p.before.ancestry([]string{parseID(commits[0])}, "", nearCopies)
	for id := range p.after.ancestry([]string{tip}, "", nearCopies) {
		if key := p.after.authorship(id); key != "" && !old[id] {
			copies[key] = append(copies[key], id)
		}
	}
	for _, digits := range commits {
		id := parseID(digits)
		key, parents := p.before.authorship(id), p.before.named(id, "parent")
		at := slices.IndexFunc(copies[key], func(other string) bool { return !slices.Equal(parents, p.after.named(other, "parent")) })
		if at < 0 {
			return false
		}
		copies[key] = slices.Delete(copies[key], at, at+1)
	}
	return true
}

// authorship returns what a rebase keeps of a commit: its author, their date, and its message.
func (r *repository) authorship(id string) string {
	headers, message, _ := bytes.Cut(r.read(id).body, []byte("\n\n"))
	for line := range bytes.Lines(headers) {
		if bytes.HasPrefix(line, []byte("author ")) {
			return string(line) + string(message)
		}
	}
	return ""
}
