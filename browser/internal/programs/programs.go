// Package programs finds an installed browser that can run in a sandbox, and that no command could have written.
package programs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"clawrun/internal/base/safefs"
)

var (
	natives = []string{
		"brave-browser", "brave-browser-stable", "brave", "google-chrome-stable", "google-chrome", "chromium", "chromium-browser", "microsoft-edge-stable", "microsoft-edge",
	}
	flatpaks = []string{"com.brave.Browser", "com.google.Chrome", "org.chromium.Chromium", "com.microsoft.Edge"}
)

// LookUp returns every program of a name on the path, except those reached through an untrusted directory.
func LookUp(name, searchPath string, untrusted []string) (found []string) {
	candidates := []string{name}
	if !filepath.IsAbs(name) {
		candidates = nil
		for _, dir := range filepath.SplitList(searchPath) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		way := safefs.Resolve(candidate, safefs.FileType)
		if _, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(candidate) && !way.DependsOn(untrusted) {
			found = append(found, candidate)
		}
	}
	return found
}

// packaging returns Snap or Flatpak if the program only starts such a build.
func packaging(program string) string {
	resolved := safefs.Resolve(program, safefs.FileType).Path
	var script []byte
	if file, err := os.Open(resolved); err == nil {
		script, _ = io.ReadAll(io.LimitReader(file, 16<<10))
		if _ = file.Close(); !bytes.HasPrefix(script, []byte("#!")) {
			script = nil
		}
	}
	switch {
	case filepath.Base(resolved) == "snap", strings.HasPrefix(resolved, "/snap/"), bytes.Contains(script, []byte("exec /snap/bin/")), bytes.Contains(script, []byte("snap run ")):
		return "Snap"
	case bytes.Contains(script, []byte("flatpak run ")):
		return "Flatpak"
	}
	return ""
}

// Find returns the profile's choice, or the first native build of the usual ones.
func Find(choice, searchPath, home string, untrusted []string) (string, error) {
	names := append(append([]string{}, natives...), flatpaks...)
	if rest, inHome := strings.CutPrefix(choice, "~/"); inHome {
		names = []string{filepath.Join(home, rest)}
	} else if choice != "" {
		names = []string{choice}
	}
	searchPath += ":/usr/bin:/snap/bin:/var/lib/flatpak/exports/bin:" + home + "/.local/share/flatpak/exports/bin"
	var refusal error
	for _, name := range names {
		for _, program := range LookUp(name, searchPath, untrusted) {
			kind := packaging(program)
			if kind == "" {
				return program, nil
			}
			refusal = cmp.Or(refusal, fmt.Errorf("%s is a %s build, which needs privileges and the desktop's services to start, and has neither in a sandbox; "+
				"install a .deb or .rpm of Brave, Chrome, Chromium or Edge, or unpack one and name it as browser.program in the profile", program, kind))
		}
	}
	if choice != "" {
		return "", cmp.Or(refusal, fmt.Errorf("the profile's browser.program, %s, is not a program outside the workspace; install it, or correct that", choice))
	}
	return "", cmp.Or(refusal, errors.New("found no Brave, Chrome, Chromium or Edge on PATH; install one, or name it as browser.program in the profile"))
}
