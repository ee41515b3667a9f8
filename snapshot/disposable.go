package snapshot

import "golang.org/x/sys/unix"

// disposableMark is a directory beside a command's layers.
const disposableMark = "disposable"

// MarkDisposable has recovery discard the stage's changes, where it would hold them. Call it before the command starts, on a stage with a root.
func (st *Stage) MarkDisposable() error {
	return unix.Mkdirat(st.store.layers.FD(), st.job.first.ID+"/"+disposableMark, 0o700)
}

func (s *Store) isDisposable(id string) bool {
	return unix.Fstatat(s.layers.FD(), id+"/"+disposableMark, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil
}
