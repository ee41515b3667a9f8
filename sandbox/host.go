package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// findRunc prefers the bundled runc. It never takes one that a command could have written.
func (r *Runtime) findRunc(spec Spec) (string, error) {
	bundled := filepath.Join(filepath.Dir(r.self), "clawrun-runc")
	candidates := []string{bundled}
	for _, dir := range filepath.SplitList(spec.SearchPath) {
		resolved, err := filepath.EvalSymlinks(filepath.Join(dir, "runc"))
		if err == nil && filepath.IsAbs(resolved) && !safefs.WithinAny(resolved, spec.Files.Roots) {
			candidates = append(candidates, resolved)
		}
	}
	runnable := func(path string) bool {
		_, err := exec.LookPath(path)
		return err == nil
	}
	if i := slices.IndexFunc(candidates, runnable); i >= 0 {
		return candidates[i], nil
	}
	return "", fmt.Errorf("runc is missing: there is no %s and no runc on PATH; run `make install` in clawrun's source, or install your distribution's runc package", bundled)
}

func (r *Runtime) checkHelper() error {
	if err := unix.Access(r.config.Helper, unix.X_OK); err != nil {
		return fmt.Errorf("%s cannot be run (%w), and no sandbox starts without it; run `make install` in clawrun's source, or copy it there with the other programs", r.config.Helper, err)
	}
	return nil
}

// UserNamespaceError explains a failure to create or use a user namespace, from
// the settings that forbid them on common systems.
func UserNamespaceError(cause error) error {
	setting := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	remedy := "allow them in the container's or service's seccomp profile (for Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined)"
	switch {
	case setting("kernel.unprivileged_userns_clone") == "0":
		remedy = "run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case setting("user.max_user_namespaces") == "0" || errors.Is(cause, unix.ENOSPC):
		remedy = "run `sudo sysctl user.max_user_namespaces=15000`"
	case setting("kernel.apparmor_restrict_unprivileged_userns") == "1" || confinedByAppArmor():
		remedy = "run `clawrun doctor --apparmor | sudo tee /etc/apparmor.d/clawrund && sudo apparmor_parser -r /etc/apparmor.d/clawrund`"
	}
	return fmt.Errorf("user namespaces are forbidden here (%w), and no command runs without one; %s", cause, remedy)
}

// confinedByAppArmor reports whether a profile that the user can replace confines this process.
// In a container, the profile belongs to the container engine, and does not count.
func confinedByAppArmor() bool {
	label, _ := os.ReadFile("/proc/self/attr/apparmor/current")
	return strings.HasSuffix(string(label), " (enforce)\n") && safefs.FileType("/sys/kernel/security/apparmor") == unix.S_IFDIR
}
