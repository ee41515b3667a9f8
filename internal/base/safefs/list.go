package safefs

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Names lists the directory in byte order.
func (d *Dir) Names() (names []string, err error) {
	if err := d.List(func(some []string) bool { names = append(names, some...); return true }); err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

// HasNames reports whether the directory has any entry. It stops at the first.
func (d *Dir) HasNames() (some bool, err error) {
	err = d.List(func(names []string) bool { some = len(names) > 0; return !some })
	return some, err
}

// FirstNames returns the first so many of the wanted names, in byte order. It never holds many more.
func (d *Dir) FirstNames(most int, wanted func(name string) bool) (names []string, err error) {
	first := func() []string {
		slices.Sort(names)
		return names[:min(len(names), most)]
	}
	err = d.List(func(some []string) bool {
		for _, name := range some {
			if wanted(name) {
				names = append(names, name)
			}
		}
		if len(names)/2 > most {
			names = first()
		}
		return true
	})
	return first(), err
}

// List passes the directory's names to visit, some at a time and in no order, until that returns false. The slice is reused.
func (d *Dir) List(visit func(names []string) bool) error {
	if _, err := unix.Seek(d.fd, 0, 0); err != nil {
		return d.wrap("list", "", err)
	}
	var names []string
	buffer := make([]byte, 8192)
	for {
		n, err := unix.Getdents(d.fd, buffer)
		if err != nil || n == 0 {
			return d.wrap("list", "", err)
		}
		if _, _, names = unix.ParseDirent(buffer[:n], -1, names[:0]); !visit(names) {
			return nil
		}
	}
}
