// Package system finds the operating system's own programs. It ignores PATH, which may lead to what a command has written.
package system

import (
	"fmt"
	"os/exec"
	"strings"
)

var dirs = []string{"/usr/bin", "/bin", "/run/wrappers/bin", "/run/current-system/sw/bin"}

// Program returns the absolute path of a program.
func Program(name string) (string, error) {
	for _, dir := range dirs {
		if found, err := exec.LookPath(dir + "/" + name); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is in none of %s", name, strings.Join(dirs, ", "))
}
