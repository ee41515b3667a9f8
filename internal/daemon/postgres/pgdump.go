package postgres

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/base/system"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
)

// dump is a run of pg_dump that sees what an open transaction sees.
type dump struct {
	program   string
	args, env []string
	facts     facts
}

// prepareDump does all that needs the connection, so that the dump can run beside the connection's other work.
func (e *engine) prepareDump(ctx context.Context, c *conn) (d dump, err error) {
	if d.program = e.dumpers[c.version]; !isRegular(d.program) || !isTrusted(e.login, d.program) {
		if d.program, err = findDumper(ctx, e.login, c.version, versionedDirs); err != nil {
			return d, err
		}
		e.dumpers[c.version] = d.program
	}
	snapshot, err := c.value(ctx, "SELECT pg_export_snapshot()")
	if err != nil {
		return d, err
	}
	d.args = []string{
		"--format=custom", "--schema-only", "--create", "--no-subscriptions", "--no-password", "--compress=0",
		"--encoding=" + c.encoding, "--snapshot=" + snapshot, fmt.Sprint("--lock-wait-timeout=", e.lockWait.Milliseconds()),
	}
	// The name goes in a variable, since an argument with "=" in it would be taken for a connection string.
	d.env = slices.Concat(programEnvironment(e.login), c.credentials.environment(),
		[]string{"PGDATABASE=" + e.url.Name, "PGTZ=UTC", "PGAPPNAME=clawrun", fmt.Sprint("PGCONNECT_TIMEOUT=", answerWait.Seconds())})
	d.facts, err = c.facts(ctx)
	return d, err
}

func (d dump) definitions(ctx context.Context) ([]dbimage.Item, error) {
	var said bytes.Buffer
	command := exec.CommandContext(ctx, d.program, d.args...)
	command.Dir, command.Env, command.Stderr = "/", d.env, &said
	archive, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s failed (%w): %.400s", d.program, err, oneLine(said.String()))
	}
	entries, err := readArchive(archive)
	if err != nil {
		return nil, err
	}
	return definitionsOf(entries, d.facts), nil
}

// versionedDirs are where the packages of Debian, of PGDG's RPMs and of Alpine and SUSE put each version's programs.
var versionedDirs = []string{"/usr/lib/postgresql/%d/bin", "/usr/pgsql-%d/bin", "/usr/libexec/postgresql%d", "/usr/lib/postgresql%d/bin"}

var dumperVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findDumper returns a pg_dump of the server's version or, failing that, of a newer one.
func findDumper(ctx context.Context, login databases.Login, version int, versioned []string) (string, error) {
	for newer := range 20 {
		for _, dir := range versioned {
			if path := fmt.Sprintf(dir+"/pg_dump", version+newer); isRegular(path) && isTrusted(login, path) {
				return path, nil
			}
		}
	}
	var candidates []string
	for _, dir := range trustedPath(login) {
		candidates = append(candidates, filepath.Join(dir, "pg_dump"))
	}
	if path, err := system.Program("pg_dump"); err == nil && len(versioned) > 0 {
		candidates = append(candidates, path)
	}
	problem := "no pg_dump was found outside the directories that commands can write"
	for _, path := range candidates {
		if !isRegular(path) || !isTrusted(login, path) {
			continue
		}
		command := exec.CommandContext(ctx, path, "--version")
		command.Dir, command.Env = "/", programEnvironment(login)
		said, _ := command.Output() // One that fails names no version.
		if match := dumperVersion.FindStringSubmatch(string(said)); match != nil && number(match[1]) >= int64(version) {
			return path, nil
		} else if match != nil {
			problem = fmt.Sprintf("%s is of version %s", path, match[1])
		}
	}
	return "", fmt.Errorf("the server is PostgreSQL %[1]d, and %[2]s; install pg_dump %[1]d or later (the package postgresql-client-%[1]d on Debian and Ubuntu)", version, problem)
}

func trustedPath(login databases.Login) []string {
	return slices.DeleteFunc(filepath.SplitList(getenv(login, "PATH")), func(dir string) bool { return !isTrusted(login, dir) })
}

// programEnvironment is enough for a pg_dump that is a version manager's script.
func programEnvironment(login databases.Login) []string {
	home := getenv(login, "HOME")
	if !isTrusted(login, home) {
		home = "/dev/null"
	}
	return []string{"HOME=" + home, "PATH=" + strings.Join(append(trustedPath(login), "/usr/bin", "/bin"), ":"), "LC_ALL=C"}
}
