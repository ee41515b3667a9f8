package tmpsync

// Give copies in one file that the user has named. It does nothing unless that is the user's own regular file in the host's /tmp.
func (x *Exchange) Give(name string) error {
	if sharedDirOf(name) == "" || !x.Covers(name) {
		return nil
	}
	defer x.lock()()
	if host, usable := hostFile(name); !usable || host.Mode == 0 || x.isOwnCopy(name) {
		return nil
	} else if err := x.push(name, name); err != nil {
		return notCopiedIn(name, err)
	}
	return nil
}
