package hint

import (
	"strings"
	"testing"

	"clawrun/internal/api"
)

func TestNpmPrefix(t *testing.T) {
	for errors, hinted := range map[string]bool{
		"npm error code EROFS\nnpm error syscall mkdir\nnpm error path /usr/lib/node_modules/x\n": true,
		"npm ERR! code EACCES\nnpm ERR! path /usr/local/lib/node_modules\n":                       true,
		"npm error code EACCES\nnpm error path /home/me/.local/lib/node_modules/x\n":              false,
		"npm error code ENOENT\nnpm error path /src/lib/node_modules/x\n":                         false,
		"npm error code EEXIST\nnpm error path /usr/lib/node_modules/x\n":                         false,
	} {
		line := Failure{Obstacles: api.Obstacles{Home: "/home/me", Roots: []string{"/src"}}, Errors: errors}.Line()
		if strings.Contains(line, "--prefix ~/.local") != hinted {
			t.Errorf("%q gives %q", errors, line)
		}
	}
}
