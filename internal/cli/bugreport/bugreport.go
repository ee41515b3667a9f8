// Package bugreport gathers what a developer needs to trace a fault, without the user's secrets.
package bugreport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/config/statedir"
)

// Gather makes the report. It does not wait long for check, since the fault may be a daemon that hangs.
func Gather(state statedir.Dir, version string, check func() []api.Finding) api.BugReport {
	report := api.BugReport{Time: time.Now().UTC().Truncate(time.Second), Versions: versions(version), Root: os.Geteuid() == 0}
	report.Checks = checkWithin(30*time.Second, check)
	var err error
	if report.Log, err = latestLines(state.OlderLog(), state.Log()); err != nil {
		report.Checks = append(report.Checks, api.Finding{Check: "log", Verdict: api.Faulty, Detail: err.Error(), Fix: "make that file readable"})
	}
	redact := newRedactor(os.Environ(), os.Getenv("HOME"))
	for i, finding := range report.Checks {
		report.Checks[i].Detail, report.Checks[i].Fix = redact(finding.Detail), redact(finding.Fix)
	}
	// The log is masked as one text, since a private key spans lines.
	if len(report.Log) > 0 {
		report.Log = strings.Split(redact(strings.Join(report.Log, "\n")), "\n")
	}
	return report
}

func checkWithin(patience time.Duration, check func() []api.Finding) []api.Finding {
	checked := make(chan []api.Finding, 1)
	go func() { checked <- check() }()
	select {
	case findings := <-checked:
		return findings
	case <-time.After(patience):
		return []api.Finding{{Check: "doctor", Verdict: api.Faulty, Detail: fmt.Sprintf("the checks did not end within %v", patience), Fix: "run `clawrun stop`, and try again"}}
	}
}

func versions(own string) api.Versions {
	v := api.Versions{Clawrun: own, Go: runtime.Version(), Bash: versionOf("/bin/bash"), Git: versionOf("/usr/bin/git")}
	if build, known := debug.ReadBuildInfo(); known {
		for _, module := range build.Deps {
			if module.Path == "github.com/containerd/containerd/v2" {
				v.Containerd = module.Version
			}
		}
	}
	var names unix.Utsname
	if unix.Uname(&names) == nil {
		v.Kernel = unix.ByteSliceToString(names.Release[:]) + " " + unix.ByteSliceToString(names.Machine[:])
	}
	release, _ := os.ReadFile("/etc/os-release") // On failure, the system is reported as unknown.
	for line := range strings.Lines(string(release)) {
		if name, found := strings.CutPrefix(line, "PRETTY_NAME="); found {
			v.System = strings.Trim(name, "\"'\r\n")
		}
	}
	return v
}

// versionOf returns a program's version. Callers name the system's own copy, since a command may have planted one on PATH.
func versionOf(program string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	said, _ := exec.CommandContext(ctx, program, "--version").Output() // A missing program has no version.
	first, _, _ := strings.Cut(string(said), "\n")
	return first
}

// latestLines returns the whole lines in the last 256 KiB of the files together.
func latestLines(files ...string) (lines []string, err error) {
	const most = 256 << 10
	var text string
	for _, name := range files {
		end, failure := readEnd(name, most+1)
		if text += end; !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	if len(text) > most {
		_, text, _ = strings.Cut(text[len(text)-most-1:], "\n")
	}
	return append([]string{}, strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })...), err
}

func readEnd(name string, most int64) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	end, err := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-most), most))
	return string(end), err
}
