package supervisor

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Variant tells apart the calls of one Kind.
type Variant uint8

// The variants that another process can perform for the caller.
const (
	OtherVariant Variant = iota
	Opening
	Truncating
	MakingDir
	MakingSymlink
	SettingMode
	SettingTimes
)

// Details is what Access leaves out, since only performing a call needs it.
type Details struct {
	Variant Variant
	Flags   int
	Mode    uint32 // The caller's umask has been applied to the mode of a new entry.
	Size    int64
	Target  string          // This is a symlink's text.
	Times   []unix.Timespec // Nil means now.
}

// Details reads the rest of a call that has been decoded.
func (c *Call) Details(a Access) (d Details, err error) {
	s := shapes[uint32(c.Number)]
	next := c.argument(s.target.path + 1)
	switch {
	case c.Number == unix.SYS_TRUNCATE:
		d.Variant, d.Flags, d.Size = Truncating, unix.O_WRONLY, int64(next)
	case c.Number == unix.SYS_OPENAT2:
		how := c.Memory(next, unix.SizeofOpenHow)
		if len(how) < unix.SizeofOpenHow {
			return d, unix.EFAULT
		}
		d.Variant, d.Flags, d.Mode = Opening, int(a.Flags), c.masked(binary.NativeEndian.Uint64(how[8:]))
	case s.kind == Write && s.flags == 0:
		d.Variant, d.Flags, d.Mode = Opening, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC, c.masked(next)
	case s.kind == Write:
		d.Variant, d.Flags, d.Mode = Opening, int(a.Flags), c.masked(c.argument(s.flags+1))
	case s.kind == Create && a.Endpoint:
	case s.kind == Create && s.target.path > 1+min(s.target.dir, 1): // Only a symlink's call has an argument before its path.
		d.Variant = MakingSymlink
		d.Target, err = c.text(c.Args[0])
	case s.kind == Create:
		d.Variant, d.Mode = MakingDir, c.masked(next)
	case a.Mode != nil:
		d.Variant, d.Mode = SettingMode, *a.Mode&0o777
	case c.Number == unix.SYS_UTIMENSAT:
		if d.Variant = SettingTimes; next != 0 {
			d.Times = make([]unix.Timespec, 2)
			if _, err := binary.Decode(c.Memory(next, binary.Size(d.Times)), binary.NativeEndian, d.Times); err != nil {
				return d, unix.EFAULT
			}
		}
	}
	return d, err
}

func (c *Call) masked(mode uint64) uint32 {
	status, _ := os.ReadFile(c.Proc("status"))
	_, rest, _ := bytes.Cut(status, []byte("\nUmask:\t"))
	digits, _, _ := bytes.Cut(rest, []byte("\n"))
	mask, err := strconv.ParseUint(string(digits), 8, 32)
	if err != nil {
		mask = 0o077
	}
	return uint32(mode &^ mask & 0o777)
}

// Give puts a copy of a descriptor in the caller, and returns the answer that has its number.
func (c *Call) Give(fd int, closeOnExec bool) Answer {
	number, err := c.add(fd, 0, 0, closeOnExec)
	if err != nil {
		return Result(err)
	}
	return Answer{value: int64(number)}
}
