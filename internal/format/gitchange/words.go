package gitchange

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/base/display"
)

// Short returns the start of the commit's ID, as git prints it.
func (c Commit) Short() string { return display.Harmless(c.ID[:min(len(c.ID), 7)]) }

func (c Commit) String() string {
	if c.Subject == "" {
		return c.Short()
	}
	return c.Short() + " " + strconv.Quote(c.Subject)
}

func (c Commits) String() string { return count(c.Count, "commit", "commits") }

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

// nouns has each kind's word for one and for several. Those without a plural have no names.
func (k Kind) nouns() (one, many string) {
	switch k {
	case Branch:
		return "branch", "branches"
	case RemoteBranch:
		return "remote branch", "remote branches"
	case Tag, Ref, Worktree:
		return string(k), string(k) + "s"
	case Stash:
		return "the stash", "stashes"
	case Head:
		return "HEAD", ""
	case Index:
		return "git's index", "files"
	case Config:
		return "git's config", "git settings"
	case Repository, Reflog:
		return "the " + string(k), ""
	default:
		return "git's " + string(k), ""
	}
}

// Part names what changed, such as "branch main".
func (c Change) Part() string { return c.part() + c.where() }

func (c Change) part() string {
	one, many := c.Kind.nouns()
	switch {
	case c.Kind == Sequence:
		return "the " + display.Word(c.Name) + " in progress"
	case c.Count > 1:
		return fmt.Sprint(c.Count, " ", many)
	case c.Name != "" && c.Kind != Head && c.Kind != Repository && c.Kind != Stash:
		return one + " " + display.Word(c.Name)
	}
	return one
}

// where names the repository and the worktree, unless they are the workspace's own.
func (c Change) where() (text string) {
	if c.Worktree != "" {
		text = " in worktree " + display.Word(c.Worktree)
	}
	if _, module, is := strings.Cut("/"+c.Repository, "/.git/modules/"); is && !c.Shared {
		return text + " in submodule " + display.Word(module)
	} else if c.Repository == ".git" || c.Repository == "." || c.Repository == "" || c.Shared || c.Worktree != "" {
		return text
	}
	return " in " + display.Word(strings.TrimSuffix(c.Repository, "/.git"))
}

func (c Change) names() string {
	words := make([]string, len(c.Names))
	for i, name := range c.Names {
		words[i] = display.Word(name)
	}
	if more := c.Count - len(words); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), more)
	}
	return strings.Join(words, ", ")
}

// Brief returns the change in a few words. Like String, it is safe to print.
func (c Change) Brief() string {
	lead, _ := c.words()
	return lead + c.where()
}

func (c Change) String() string {
	lead, details := c.words()
	return lead + c.where() + details
}

// words returns what happened, and the details that may follow it.
func (c Change) words() (lead, details string) {
	switch c.Kind {
	case Repository:
		return c.repositoryWords()
	case Index, Config:
		return c.listWords()
	case Sequence:
		if c.Action == Created {
			return "leaves a " + display.Word(c.Name) + " in progress", ""
		}
	case Stash:
		if c.Count <= 1 && c.Action == Created {
			return "adds a stash", ", " + c.New.String()
		} else if c.Count <= 1 && c.Action == Deleted {
			return "drops a stash", ", " + c.Old.String()
		}
	case Objects:
		switch c.Action {
		case Created:
			return "stores git objects", ""
		case Deleted:
			return "deletes git objects", ""
		default:
		}
	default:
	}
	if lead = c.verb() + " " + c.part(); c.Count > 1 && len(c.Names) > 0 {
		return lead, " (" + c.names() + ")" + c.unmerged()
	} else if c.Old.ID == "" && c.New.ID == "" && c.Action != Switched {
		return lead, ""
	}
	return c.refWords(lead)
}

func (c Change) verb() string {
	switch c.Action {
	case Created:
		if c.Kind == Stash || c.Kind == Worktree {
			return "adds"
		}
		return "creates"
	case Deleted:
		return cmp.Or(map[Kind]string{Stash: "drops", Sequence: "ends", Worktree: "removes"}[c.Kind], "deletes")
	case Packed:
		return "packs"
	case Rebased:
		return "rebases"
	case Advanced:
		return "advances"
	case Reset:
		return "resets"
	case Moved:
		return "moves"
	default:
		return "changes"
	}
}

func (c Change) refWords(lead string) (_, details string) {
	on := c.part()
	if c.Kind == Head {
		on = "a detached HEAD"
	}
	switch c.Action {
	case Created:
		details = ", at " + c.New.String()
	case Deleted:
		details = ", at " + c.Old.Short()
	case Renamed:
		return "renames " + Change{Kind: c.Kind, Name: c.From}.part() + " to " + display.Word(c.Name), ", at " + c.New.Short()
	case Committed:
		if lead, details = "commits on "+on, ": "+c.New.String(); c.Gained.Count > 1 {
			lead, details = "makes "+c.Gained.String()+" on "+on, ", up to "+c.New.String()
		}
	case Amended:
		lead, details = "amends "+c.Old.Short()+" on "+on, ", now "+c.New.String()
	case Merged:
		if lead, details = "merges into "+on, ": "+c.New.String(); c.Gained.Count > 1 {
			details += ", with " + count(c.Gained.Count-1, "other commit", "other commits")
		}
	case Switched:
		if lead = "switches to branch " + display.Word(c.Name); c.From != "" {
			details = ", from " + display.Word(c.From)
		} else if c.Old.ID != "" {
			details = ", from a detached HEAD at " + c.Old.Short()
		}
	case Detached:
		if lead, details = "detaches HEAD", ", at "+c.New.String(); c.From != "" {
			details += ", from branch " + display.Word(c.From)
		}
	default:
		if details = " from " + c.Old.Short() + " to " + c.New.String(); c.Gained.Count > 0 {
			details += ", gaining " + c.Gained.String()
		}
		if c.Dropped.Count > 0 {
			details += ", dropping " + c.Dropped.String()
		}
	}
	return lead, details + c.unmerged()
}

func (c Change) unmerged() string {
	switch {
	case c.Unmerged.Count > 0 && c.Unmerged.Count == c.Dropped.Count:
		return " not merged"
	case c.Unmerged.Count > 0:
		return ", " + c.Unmerged.String() + " not merged"
	case c.Uncounted:
		return ", commits not counted"
	}
	return ""
}

func (c Change) repositoryWords() (lead, details string) {
	if c.Name != "" {
		details = ", on branch " + display.Word(c.Name)
	}
	if at := cmp.Or(c.New, c.Old); at.ID != "" {
		details += ", at " + at.String()
	}
	if c.Count > 1 {
		details += fmt.Sprint(", with ", c.Count, " branches")
	}
	switch c.Action {
	case Restored:
		return "brings back the repository", details
	case Cloned:
		return "clones a repository", details
	case Created:
		return "creates a repository", details
	default:
		return c.verb() + " the repository", details
	}
}

func (c Change) listWords() (lead, details string) {
	one, many := c.Kind.nouns()
	verb := cmp.Or(map[Action]string{Staged: "stages", Unstaged: "unstages", Unmerged: "leaves conflicts in", Created: "sets", Deleted: "unsets"}[c.Action], "changes")
	switch {
	case c.Count == 0:
		return c.verb() + " " + one, ""
	case c.Kind == Index && c.Action == Changed:
		return "changes what is staged", ", for " + c.names()
	case c.Count > 1:
		return fmt.Sprint(verb, " ", c.Count, " ", many), " (" + c.names() + ")"
	case c.Kind == Config:
		return verb + " git's " + c.names(), ""
	}
	return verb + " 1 file", " (" + c.names() + ")"
}

// most changes go into a sentence.
const most = 3

// AfterSentence returns all the lines if Sentence leaves changes out, and otherwise those of the commits that are taken away.
func (all Changes) AfterSentence() []string {
	return slices.DeleteFunc(all.Lines(), func(line string) bool { return len(all) <= most && !strings.HasPrefix(line, "  - ") })
}

// Sentence returns the first few changes, and counts the rest.
func (all Changes) Sentence() string {
	var clauses []string
	for _, c := range all[:min(most, len(all))] {
		clauses = append(clauses, c.String())
	}
	if len(all) > most {
		clauses = append(clauses, count(len(all)-most, "more change in git", "more changes in git"))
	}
	return strings.Join(clauses, "; ")
}

// Lines returns each change, and indented below it the commits that it brings or takes away.
func (all Changes) Lines() (lines []string) {
	list := func(mark string, commits Commits) {
		for _, commit := range commits.Newest {
			lines = append(lines, "  "+mark+" "+commit.String())
		}
		if more := commits.Count - len(commits.Newest); more > 0 {
			lines = append(lines, fmt.Sprintf("  %s and %d more", mark, more))
		}
	}
	for _, c := range all {
		if lines = append(lines, c.String()); c.Gained.Count > 1 {
			list("+", c.Gained)
		}
		if c.Dropped.Count > 0 {
			list("-", c.Dropped)
		} else {
			list("-", c.Unmerged)
		}
	}
	return lines
}

// InTheWay words a conflict at the part. The reason continues a sentence that starts with a file's path.
func (c Change) InTheWay(reason string) string {
	if reason == "was modified" || reason == "was changed" {
		switch c.Kind {
		case Branch, RemoteBranch, Tag, Ref, Head:
			reason = "was moved"
		case Index:
			return "other changes were staged" + c.where()
		default:
		}
	}
	if c.Kind == Refs || c.Kind == Objects {
		return "git's " + strings.TrimSuffix(string(c.Kind), "s") + " store" + c.where() + " " + reason
	} else if c.New.ID == "" {
		return c.Part() + " " + reason
	}
	return c.Part() + " " + reason + ", and is now at " + c.New.String()
}

// Conflict words a conflict at a path, which it names by what it holds if that is a part of a repository.
func Conflict(name, reason string) string {
	if part, isGits := OfPath(name); isGits {
		return part.InTheWay(reason)
	}
	return strconv.Quote(name) + " " + reason
}
