package edits

import (
	"os"
	"testing"

	"clawrun/internal/api"
)

func TestAWalkIsRefusedIfItWouldRevealAHiddenPath(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(dir+"/keys", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(dir+"/.env", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		step           api.EditStep
		hidden, walked string
		refused        bool
	}{
		{api.EditSearches, "/.env", "", true},
		{api.EditLists, "/.env", "", false},
		{api.EditLists, "/keys", "", true},
		{api.EditSearches, "/absent", "", false},
		{api.EditSearches, "/keys", "/src", false},
		{api.EditBegins, "/keys", "", false},
	} {
		got := withheldBelow(&api.Obstacles{Hidden: []string{dir + test.hidden}}, test.step, dir+test.walked)
		if (got == dir+test.hidden) != test.refused {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
