package snapshot

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/gitchange"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/tree"
)

// SetMask gives the store a function that hides the secrets in a text. It is applied to
// the names and subjects that are taken from git repositories. Call it before any command.
func (s *Store) SetMask(mask func(string) string) { s.mask = mask }

// GitAccount says what a set from Undo would do to git repositories.
func (s *Store) GitAccount(set ChangeSet) gitchange.Account {
	return s.account(set, gitrepo.Source{Pending: true, Undoing: true}, nil)
}

// WithGit returns an operation with its Git filled in, if it was recorded by a release that kept none.
// Subjects and counts are then there only if the repository or the store still has the commits.
func (s *Store) WithGit(op Operation) Operation {
	mayBeGit := func(place string) bool { return place == "..." || strings.Contains(place, ".git") }
	if op.Git.Changes != nil || op.Git.Files != [5]int{} || !op.Wrote || op.State == StateDiscarded || len(op.Roots) == 0 && op.Places != nil && !slices.ContainsFunc(op.Places, mayBeGit) {
		return op
	}
	if set, err := s.Changes(op.ID); err == nil {
		op.Git = s.account(set, gitrepo.Source{Undoing: op.Kind == KindRollback, Ended: tree.Time{Sec: op.Ended.Unix(), Nsec: int64(op.Ended.Nanosecond())}}, nil)
	}
	return op
}

// GitPart returns the part of a repository that a conflict's path holds, with the commit that a ref is at now.
func (s *Store) GitPart(workspace, name string) (part gitchange.Change, found bool) {
	git := s.Git(ChangeSet{}, true)
	defer git.Close()
	gitDir, rest, inside := git.Split(Operation{Workspace: workspace}.Absolute(name))
	if part, found = gitchange.OfFile(rest); !inside || !found {
		return part, false
	}
	part.Repository = shown(workspace, gitDir, tree.Root)
	if sides, dir, readable := git.around(gitDir); readable && (part.Kind == gitchange.Head || part.Kind == gitchange.Stash || strings.HasPrefix(rest, "refs/")) {
		part.New = gitrepo.CommitAt(sides[0], dir, strings.TrimPrefix(rest, "logs/"))
	}
	s.clean(&part)
	return part, true
}

// telling returns the first conflict or, if that is in a repository, the one at its most telling part.
func telling(conflicts []Conflict) Conflict {
	best := conflicts[0]
	bestPart, isGits := gitchange.OfPath(best.Path)
	for i := 1; isGits && !best.Lasting() && i < len(conflicts); i++ {
		if part, is := gitchange.OfPath(conflicts[i].Path); is && part.Kind.Rank() < bestPart.Kind.Rank() {
			best, bestPart = conflicts[i], part
		}
	}
	return best
}

// noteGit gives a summarized record the account of its saved changes.
func (s *Store) noteGit(r *record, parts []part) {
	set := ChangeSet{workspace: r.Workspace, parts: parts}
	if r.Git = s.account(set, gitrepo.Source{Undoing: r.Kind == KindRollback}, nil); r.Git.Changes == nil {
		r.Git.Files = r.Summary // This tells the record from an old one, whose changes were never looked at.
	}
}

// noteUnsavedGit is noteGit for collected changes whose content is only in the layers, as after a dry run.
func (st *Stage) noteUnsavedGit() {
	if st.record.Git.Changes == nil {
		return
	}
	uppers := map[string]*safefs.Dir{}
	for _, l := range st.layers {
		uppers[l.Path] = l.Upper
	}
	st.record.Git = st.store.account(ChangeSet{workspace: st.record.Workspace, parts: st.parts}, gitrepo.Source{Pending: true}, uppers)
}

// account reads no file unless the set changes one that has a name of git's.
func (s *Store) account(set ChangeSet, source gitrepo.Source, uppers map[string]*safefs.Dir) (account gitchange.Account) {
	// The account only informs, so a repository that cannot be made sense of must not fail the change.
	warn("describe the changes to a git repository", "", panics.Catch(func() error {
		account = s.accountOf(set, source, uppers)
		return nil
	}))
	return account
}

func (s *Store) accountOf(set ChangeSet, source gitrepo.Source, uppers map[string]*safefs.Dir) (account gitchange.Account) {
	for _, p := range set.parts {
		source.Changes, source.Unsaved = p.changes, uppers[p.root]
		account.Changes = append(account.Changes, s.describe(set.workspace, p.root, source)...)
	}
	if account.Changes == nil {
		return account
	}
	// The workspace's own repository comes before its submodules, and before any other.
	slices.SortStableFunc(account.Changes, func(a, b gitchange.Change) int {
		return cmp.Or(upkeep(a)-upkeep(b), len(a.Repository)-len(b.Repository))
	})
	for effect := range set.Outline() {
		if !account.Changes.Cover(effect.Path, effect.From) {
			account.Files[slices.Index([]EffectKind{Added, Modified, Deleted, Renamed, Metadata}, effect.Kind)]++
		}
	}
	return account
}

// upkeep is 1 for a change to how a repository is stored, which tells a reader least.
func upkeep(c gitchange.Change) int {
	if !c.Loses() && c.Kind.Rank() >= gitchange.Objects.Rank() {
		return 1
	}
	return 0
}

func (s *Store) describe(workspace, rootPath string, source gitrepo.Source) (changes gitchange.Changes) {
	// The files of any further repositories are listed like other files.
	const mostRepositories = 16
	dirs := gitrepo.GitDirs(source.Changes)
	if len(dirs) == 0 {
		return nil
	}
	root, err := safefs.Open(rootPath)
	if err != nil {
		return nil
	}
	defer root.Close()
	source.Real = &tree.Draft{Root: root, Owners: s.owners.In(root), Blobs: s.blobs}
	for described := 0; len(dirs) > 0 && described < mostRepositories; dirs = dirs[1:] {
		found := gitrepo.Describe(source, dirs[0])
		for i := range found {
			found[i].Repository = path.Clean(shown(workspace, rootPath, dirs[0]))
			found[i].Shared = dirs[0] == tree.Root && rootPath != workspace && path.Base(rootPath) == ".git"
			s.clean(&found[i])
		}
		if changes = append(changes, found...); found != nil {
			described++
		}
	}
	return changes
}

// clean masks the texts of a change, and only then shortens them, so that no secret is cut in half.
func (s *Store) clean(c *gitchange.Change) {
	texts := []*string{&c.Name, &c.From, &c.Worktree, &c.Old.Subject, &c.New.Subject}
	for i := range c.Names {
		texts = append(texts, &c.Names[i])
	}
	for _, commits := range [][]gitchange.Commit{c.Gained.Newest, c.Dropped.Newest, c.Unmerged.Newest} {
		for i := range commits {
			texts = append(texts, &commits[i].Subject)
		}
	}
	const longest = 200
	for _, text := range texts {
		if s.mask != nil && *text != "" {
			*text = s.mask(*text)
		}
		if len(*text) > longest {
			*text = strings.ToValidUTF8((*text)[:longest], "") + "..."
		}
	}
}
