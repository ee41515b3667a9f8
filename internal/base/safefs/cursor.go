package safefs

import (
	"os"
	"path"
)

// Cursor resolves many paths below one root, keeping the last parent open.
// Paths that arrive in tree order cost one lookup per directory.
type Cursor struct {
	root    *Dir
	dir     *Dir
	dirPath string
}

// Cursor starts a cursor below d.
func (d *Dir) Cursor() *Cursor { return &Cursor{root: d} }

// Root returns the directory that the cursor's paths start from.
func (c *Cursor) Root() *Dir { return c.root }

// Parent returns the directory that holds unsafePath, valid until the next
// call, and the entry's name in it. The root is its own entry ".".
func (c *Cursor) Parent(unsafePath string) (*Dir, string, error) {
	parent, name := path.Dir(unsafePath), path.Base(unsafePath)
	if name == ".." || name == "/" {
		return nil, "", c.root.wrap("resolve", unsafePath, os.ErrInvalid)
	}
	if parent == "." {
		return c.root, name, nil
	}
	if c.dir == nil || c.dirPath != parent {
		c.Close()
		dir, err := c.root.OpenDir(parent)
		if err != nil {
			return nil, "", err
		}
		c.dir, c.dirPath = dir, parent
	}
	return c.dir, name, nil
}

// Open opens the entry at unsafePath, as Dir.OpenNode does.
func (c *Cursor) Open(unsafePath string, fileType uint32) (*Node, error) {
	parent, name, err := c.Parent(unsafePath)
	if err != nil {
		return nil, err
	}
	return parent.OpenNode(name, fileType)
}

// Close releases the open parent. The cursor can be used again.
func (c *Cursor) Close() {
	if c.dir != nil {
		c.dir.Close()
		c.dir = nil
	}
}
