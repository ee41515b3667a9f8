// Package gitchange says what happened to a git repository in git's own terms, such as branches, commits
// and stashes. It reads no repository. Its types are stored in history and printed by --json, so their keys stay.
package gitchange

import "slices"

// Kind is the part of a repository that changed.
type Kind string

// These are the parts of a repository.
const (
	Repository   Kind = "repository"
	Branch       Kind = "branch"
	Tag          Kind = "tag"
	RemoteBranch Kind = "remote_branch"
	Ref          Kind = "ref" // Any other ref has this kind, and keeps its full name.
	Head         Kind = "head"
	Stash        Kind = "stash"
	Index        Kind = "index"
	Config       Kind = "config"
	Worktree     Kind = "worktree"
	Sequence     Kind = "sequence" // This is a merge, a rebase or the like that waits for the user.
	Reflog       Kind = "reflog"
	Objects      Kind = "objects"
	Refs         Kind = "refs"        // This is the storage of all refs.
	Bookkeeping  Kind = "bookkeeping" // These files, such as FETCH_HEAD, hold nobody's work.
)

// Action is what happened to the part.
type Action string

// These are the actions.
const (
	Created   Action = "created"
	Cloned    Action = "cloned"
	Restored  Action = "restored"
	Deleted   Action = "deleted"
	Renamed   Action = "renamed"
	Committed Action = "committed"
	Amended   Action = "amended"
	Merged    Action = "merged"
	Rebased   Action = "rebased"
	Advanced  Action = "advanced"
	Reset     Action = "reset"
	Moved     Action = "moved"
	Switched  Action = "switched"
	Detached  Action = "detached"
	Staged    Action = "staged"
	Unstaged  Action = "unstaged"
	Unmerged  Action = "unmerged"
	Packed    Action = "packed"
	Changed   Action = "changed"
)

// Commit is a commit's ID in hex, and the first line of its message if that could be read.
type Commit struct {
	ID      string `json:"id" cbor:"1,keyasint"`
	Subject string `json:"subject,omitempty" cbor:"2,keyasint,omitempty"`
}

// Commits counts some commits, and lists the newest few.
type Commits struct {
	Count  int      `json:"count" cbor:"1,keyasint"`
	Newest []Commit `json:"newest,omitempty" cbor:"2,keyasint,omitempty"`
}

// Change is one thing that happened to a repository. Its names and subjects are untrusted text.
type Change struct {
	// Repository is the git directory, relative to the workspace or else absolute.
	Repository string `json:"repository" cbor:"1,keyasint"`
	Kind       Kind   `json:"kind" cbor:"2,keyasint"`
	Action     Action `json:"action,omitempty" cbor:"3,keyasint,omitempty"`
	Name       string `json:"name,omitempty" cbor:"4,keyasint,omitempty"`
	// From is the name before a rename, or the branch that HEAD has left.
	From string `json:"from,omitempty" cbor:"5,keyasint,omitempty"`
	// Worktree names the linked worktree whose HEAD, index or sequence changed.
	Worktree string  `json:"worktree,omitempty" cbor:"6,keyasint,omitempty"`
	Old      Commit  `json:"old,omitzero" cbor:"7,keyasint,omitzero"`
	New      Commit  `json:"new,omitzero" cbor:"8,keyasint,omitzero"`
	Gained   Commits `json:"gained,omitzero" cbor:"9,keyasint,omitzero"`
	Dropped  Commits `json:"dropped,omitzero" cbor:"10,keyasint,omitzero"`
	// Unmerged is the commits to which no branch, tag or HEAD leads afterwards.
	Unmerged Commits `json:"unmerged,omitzero" cbor:"11,keyasint,omitzero"`
	// Uncounted means that the history was too long to search, or that some of it was missing.
	Uncounted bool `json:"uncounted,omitempty" cbor:"12,keyasint,omitempty"`
	// Count is set if the change stands for several refs, paths or settings. Names lists the first few.
	Count int      `json:"count,omitempty" cbor:"13,keyasint,omitempty"`
	Names []string `json:"names,omitempty" cbor:"14,keyasint,omitempty"`
	// Shared means that the workspace is a linked worktree of this repository, which needs no naming.
	Shared bool `json:"-" cbor:"16,keyasint,omitempty"`
	// Text is the change in words. It is not stored.
	Text string `json:"text" cbor:"15,keyasint,omitempty"`
}

// Changes is what one operation did to repositories, with the most telling change first.
type Changes []Change

// Worded returns a copy in which each change has its Text.
func (all Changes) Worded() Changes {
	all = slices.Clone(all)
	for i := range all {
		all[i].Text = all[i].String()
	}
	return all
}

// Loses reports whether the change takes commits, a stash or a ref away.
func (c Change) Loses() bool {
	return c.Unmerged.Count > 0 || c.Action == Reset || c.Action == Deleted && c.Kind != Sequence && c.Kind != Objects
}

// Rank is lower for a kind that tells a reader more.
func (k Kind) Rank() int {
	return slices.Index([]Kind{Repository, Worktree, Sequence, Branch, Head, Stash, Tag, RemoteBranch, Ref, Index, Config, Objects, Refs, Reflog, Bookkeeping}, k)
}

// Account is what an operation did to repositories, and how much it did besides.
type Account struct {
	Changes Changes `cbor:"1,keyasint,omitempty"`
	// Files counts the paths that Changes does not cover: added, modified, deleted, renamed and metadata.
	Files [5]int `cbor:"2,keyasint"`
}
