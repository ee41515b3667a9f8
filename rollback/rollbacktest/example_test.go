package rollbacktest_test

import (
	"os"
	"testing"

	"clawrun/rollback/rollbacktest"
)

// Each case runs a destructive script on the same project, and finds it untouched.
func TestCleanScript(t *testing.T) {
	project := t.TempDir()
	if err := os.CopyFS(project, os.DirFS("testdata/project")); err != nil {
		t.Fatal(err)
	}
	t.Run("it removes what was built", func(t *testing.T) {
		rollbacktest.Run(t, project, "sh", "clean.sh").WantChanges(t, "deleted build/app.txt")
	})
	t.Run("with --all, also the settings", func(t *testing.T) {
		result := rollbacktest.Run(t, project, "sh", "clean.sh", "--all")
		if result.WantChanges(t, "deleted build/app.txt", "deleted local.conf"); result.ExitCode != 0 {
			t.Error(result.Stderr)
		}
	})
}
