package snapshot

import (
	"clawrun/internal/base/rebuildable"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/trash"
	"clawrun/snapshot/internal/tree"
)

// pagingIn says when a huge change set leaves memory, for the store in dir. One that the trash could keep comes back.
func pagingIn(dir string) tree.Paging {
	return tree.Paging{Dir: dir, Threshold: 20_000, MostKeptWhole: trash.MostChanges, PageSize: 2048, MostNames: 100_000, Pinned: isPinned}
}

// pageEverything is for tests, whose few changes and blobs then go the way of millions.
func (s *Store) pageEverything() {
	s.paging.Threshold, s.paging.MostKeptWhole, s.paging.PageSize, s.paging.MostNames = 0, 0, 5, 3
	s.blobs.SetMostInMemory(4)
}

// isPinned reports whether a path is one by which repositories, databases or trees of packages are found.
func isPinned(name string) bool {
	return gitrepo.IsTelling(name) || sqliteunit.Main(name) != name || rebuildable.PackageTree(name) == name
}
