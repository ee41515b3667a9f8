package safefs

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestFirstNamesOfALargeDirectory(t *testing.T) {
	path := t.TempDir()
	for i := range 1000 {
		if err := os.WriteFile(fmt.Sprintf("%s/%03d", path, i), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	dir, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	got, err := dir.FirstNames(3, func(name string) bool { return strings.HasSuffix(name, "7") })
	if want := []string{"007", "017", "027"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q (%v)", got, want, err)
	}
}
