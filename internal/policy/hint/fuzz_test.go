package hint

import (
	"testing"

	"clawrun/internal/api"
)

func FuzzErrors(f *testing.F) {
	for _, seed := range []string{
		"touch: cannot touch '../a': Read-only file system", "cat: ~/.ssh/id: No such file or directory", "sudo: no", "TOKEN is not set",
		"fatal: could not read Username for 'https://example.com'", "fork: Resource temporarily unavailable",
	} {
		f.Add(seed)
	}
	home := f.TempDir()
	f.Fuzz(func(_ *testing.T, said string) {
		obstacles := api.Obstacles{Home: home, Roots: []string{home + "/app"}, Hidden: []string{home + "/.ssh"}, Processes: 9}
		Failure{Obstacles: obstacles, Argv: []string{"sh", "-c", said}, Errors: said, Dir: home + "/app", Removed: []string{"TOKEN"}}.Line()
	})
}
