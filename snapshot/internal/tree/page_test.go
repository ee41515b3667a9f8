package tree

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

func pageOut(dir string, size int, changes []Change) []Change {
	return Paging{Dir: dir, PageSize: size}.NewPager().PageOut(slices.Clone(changes), true, nil, nil)
}

// A directory that is not there stands for a disk that takes nothing.
func TestAPageKeepsEveryField(t *testing.T) {
	if entry, content := reflect.TypeFor[Entry]().NumField(), reflect.TypeFor[Content]().NumField(); entry != 13 || content != 4 {
		t.Fatalf("an entry has %d fields and its content %d: add the new one to appendEntry, and here", entry, content)
	}
	usual := Entry{
		Mode: unix.S_IFREG | 0o4755, UID: math.MaxUint32, GID: 2, Foreign: true, Hashed: true, Torn: true, Busy: true,
		Atime: Time{Sec: math.MinInt64, Nsec: 1}, Mtime: Time{Sec: math.MaxInt64, Nsec: 2}, Seen: Stamp{math.MaxUint64, Time{Sec: 3, Nsec: 4}},
		Content: Content{Size: 5, Chunks: []Chunk{{ID: blob.ID{6}}, {Offset: 7, ID: blob.ID{31: 8}}}}, Shared: &Inode{Device: 9, Number: 10, Links: 11},
	}
	rare, sparse := usual, usual
	rare.Rare, sparse.Content.Sparse = &Rare{Target: "\xff", Xattrs: []safefs.Xattr{{Name: "user.a", Value: "b"}}}, &[]Span{{Start: 1, End: 2}}
	changes := []Change{
		{Path: "d/a", Before: &Entry{Mode: unix.S_IFDIR}}, {Path: "d/a/\xfe", Before: &usual}, {Path: "d/a.b", Before: &rare}, {Path: "d/b", Before: &sparse},
	}
	for _, dir := range []string{t.TempDir(), t.TempDir() + "/missing"} {
		paged := pageOut(dir, 4, changes)
		if got := slices.Collect(All(paged)); len(paged) != 1 || !reflect.DeepEqual(got, changes) {
			t.Errorf("%d changes in memory gave %+v", len(paged), got)
		}
	}
}

func TestAHugeRemovalLeavesLittleInMemory(t *testing.T) {
	pager, dir, file := Paging{Dir: t.TempDir(), Threshold: 1000, PageSize: 256}.NewPager(), &Entry{Mode: unix.S_IFDIR}, &Entry{Mode: unix.S_IFREG}
	changes, most := []Change{{Path: Root, Before: dir, After: dir}, {Path: "all", Before: dir}}, 0
	for i := range 50_000 {
		if i%100 == 0 {
			changes = append(changes, Change{Path: fmt.Sprintf("all/%03d", i/100), Before: dir})
		}
		changes = append(changes, Change{Path: fmt.Sprintf("all/%03d/%02d", i/100, i%100), Before: file})
		if most = max(most, len(changes)); pager.Due(len(changes), false) {
			changes = pager.PageOut(changes, false, nil, nil)
		}
	}
	changes = pager.PageOut(changes, true, nil, nil)
	if most > 1500 || Count(changes) != 50_502 {
		t.Errorf("up to %d of %d changes were in memory", most, Count(changes))
	}
	for name, want := range map[string]bool{"all/000": true, "all/123/45": true, "all/499/99": true, "all/123/45x": false, "all/5": false} {
		if _, found := Find(changes, name); found != want {
			t.Errorf("%s is found: %t", name, found)
		}
	}
}

func TestAPageThatCannotBeReadIsNeverPassedOver(t *testing.T) {
	paged := pageOut(t.TempDir(), 2, []Change{{Path: "a", Before: &Entry{}}, {Path: "b", Before: &Entry{}}})
	paged[0].Rest.pager.spool.Close()
	if panics.Catch(func() error { _ = slices.Collect(All(paged)); return nil }) == nil {
		t.Error("the set was taken for a shorter one")
	}
}
