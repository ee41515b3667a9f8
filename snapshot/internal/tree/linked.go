package tree

import "clawrun/snapshot/internal/blob"

// linkedFile is one state of a file with several names.
type linkedFile struct {
	inode Inode
	seen  Stamp
	size  int64
}

// isOtherName reports whether the capture has a large file already, under another name, as build
// tools leave their programs. The entry then gets that one's content in Wait.
func (c *Capture) isOtherName(entry *Entry) bool {
	if entry.Shared == nil || entry.Content.Size <= blob.MaxSize || c.lenient {
		return false
	} else if c.names == nil {
		c.names = map[linkedFile][]*Entry{}
	}
	file := linkedFile{*entry.Shared, entry.Seen, entry.Content.Size}
	c.names[file] = append(c.names[file], entry)
	return len(c.names[file]) > 1
}

func (c *Capture) fillOtherNames() {
	for _, entries := range c.names {
		for _, entry := range entries[1:] {
			first := entries[0]
			entry.Content, entry.Hashed, entry.Torn, entry.Foreign = first.Content, first.Hashed, entry.Torn || first.Torn, entry.Foreign || first.Foreign
		}
	}
	c.names = nil
}
