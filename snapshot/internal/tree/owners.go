package tree

import (
	"encoding/binary"
	"math"
	"os"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// unmapped stands for an owner that this user namespace cannot name.
const unmapped = math.MaxUint32

// Owners translates between the IDs that this process sees and the IDs outside
// its user namespace, which are the ones that the store records.
type Owners struct {
	uids, gids []user.IDMap
	root       bool
	// inherits means that new entries get a group with no name here from their directory.
	inherits bool
}

// CurrentOwners reads this process's ID maps.
func CurrentOwners() (Owners, error) {
	uids, err := user.CurrentProcessUIDMap()
	if err != nil {
		return Owners{}, err
	}
	gids, err := user.CurrentProcessGIDMap()
	return Owners{uids: uids, gids: gids, root: os.Geteuid() == 0}, err
}

// Privileged reports whether this process is the machine's own root.
func (o Owners) Privileged() bool {
	return o.root && len(o.uids) == 1 && o.uids[0].Count == math.MaxUint32
}

func outward(ranges []user.IDMap, id uint32) uint32 {
	for _, r := range ranges {
		if offset := int64(id) - r.ID; offset >= 0 && offset < r.Count {
			return uint32(r.ParentID + offset)
		}
	}
	return unmapped
}

func inward(ranges []user.IDMap, id uint32) uint32 {
	for _, r := range ranges {
		if offset := int64(id) - r.ParentID; offset >= 0 && offset < r.Count {
			return uint32(r.ID + offset)
		}
	}
	return unmapped
}

// CanOwn reports whether this process can give a file the entry's owner and group.
func (o Owners) CanOwn(e *Entry) bool {
	return inward(o.uids, e.UID) != unmapped && (o.inherits || inward(o.gids, e.GID) != unmapped)
}

// In returns the owners for the tree below root. Where that is a team's setgid
// directory, an entry made in it has the team's group, though no chown could give it.
func (o Owners) In(root *safefs.Dir) Owners {
	stat, err := root.Info()
	o.inherits = err == nil && stat.Mode&unix.S_ISGID != 0 && outward(o.gids, stat.Gid) == unmapped
	return o
}

// Inherits reports whether new entries must be made inside the tree, to get its group.
func (o Owners) Inherits() bool { return o.inherits }

// namesUnmapped reports whether an ACL grants something to an unmapped ID,
// which reads as -1 and cannot be written back.
func namesUnmapped(xattr safefs.Xattr) bool {
	const headerSize, entrySize, namedUser, namedGroup = 4, 8, 0x02, 0x08
	if xattr.Name != "system.posix_acl_access" && xattr.Name != "system.posix_acl_default" {
		return false
	}
	acl := []byte(xattr.Value)
	for at := headerSize; at+entrySize <= len(acl); at += entrySize {
		tag, id := binary.LittleEndian.Uint16(acl[at:]), binary.LittleEndian.Uint32(acl[at+4:])
		if (tag == namedUser || tag == namedGroup) && id == unmapped {
			return true
		}
	}
	return false
}
