package gitrepo

import "clawrun/snapshot/internal/gitindex"

// Index reads the worktree's index as it is afterwards. It returns nil if there is none.
func (p *Pair) Index() *gitindex.Index { return p.after.index(p.own) }
