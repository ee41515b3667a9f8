package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clawrun/profiles"
)

func TestTheEnvFilesKeyJoinsAnyProfileFileAndLeavesIt(t *testing.T) {
	base, err := profiles.Library(t.TempDir()).Load(profiles.Default)
	if err != nil {
		t.Fatal(err)
	}
	for _, original := range []string{
		"", "# mine\n", "[policy]\nmode = \"enforce\"\n", "[filesystem] # mine\nhidden = [\"x\"]\n\n[live]\nallowed = false\n",
		"\ufeff[filesystem]\r\nhidden = [\"x\"]\r\n", "filesystem.hidden = [\"x\"]\n", "\ufefffilesystem.hidden = [\"x\"]\r\n",
	} {
		text, err := envFilesKey{}.apply(original)
		name := filepath.Join(t.TempDir(), profiles.WorkspaceFile)
		if err != nil || os.WriteFile(name, []byte(text), 0o600) != nil {
			t.Fatalf("%q: %v", original, err)
		}
		if got, err := base.Tighten(name); err != nil || !slices.Equal(got.Filesystem.EnvFiles, envPatterns) {
			t.Errorf("%q gives %v, %v", text, got.Filesystem.EnvFiles, err)
		}
		if again, _ := (envFilesKey{}).apply(text); again != text {
			t.Errorf("a second time, %q becomes %q", text, again)
		}
		if back, _ := (envFilesKey{}).revert(text, original); back != original {
			t.Errorf("%q comes back as %q", original, back)
		}
	}
	for _, broken := range []string{"[filesystem", "filesystem = { hidden = [] }\n"} {
		if text, err := (envFilesKey{}).apply(broken); err == nil || strings.Contains(text, "env_files") {
			t.Errorf("%q becomes %q, %v", broken, text, err)
		}
	}
}
