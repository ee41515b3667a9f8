package postgres

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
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

// AnyDumper returns a pg_dump whose archives can be read. Whether it is new enough for a server shows only on connecting.
func AnyDumper(login databases.Login) (program string, found bool) {
	program, err := findDumper(context.Background(), login, oldestVersion, versionedDirs)
	return program, err == nil
}

// findDumper returns a pg_dump of the server's version or, failing that, of the nearest newer one.
func findDumper(ctx context.Context, login databases.Login, version int, versioned []string) (string, error) {
	const furthest = 20
	found, usable := map[int]string{}, func(path string) bool { return isRegular(path) && isTrusted(login, path) }
	for _, dir := range versioned {
		for other := oldestVersion; other < version+furthest; other++ {
			if path := fmt.Sprintf(dir+"/pg_dump", other); usable(path) {
				found[other] = cmp.Or(found[other], path)
			}
		}
	}
	var unversioned []string
	for _, dir := range trustedPath(login) {
		unversioned = append(unversioned, filepath.Join(dir, "pg_dump"))
	}
	if path, err := system.Program("pg_dump"); err == nil {
		unversioned = append(unversioned, path)
	}
	for _, path := range unversioned {
		if found[version] != "" || !usable(path) {
			continue
		}
		command := exec.CommandContext(ctx, path, "--version")
		command.Dir, command.Env = "/", programEnvironment(login)
		said, _ := command.Output() // One that fails names no version.
		if match := dumperVersion.FindStringSubmatch(string(said)); match != nil {
			other := int(number(match[1]))
			found[other] = cmp.Or(found[other], path)
		}
	}
	problem := "no pg_dump was found outside the directories that commands can write"
	for _, other := range slices.Sorted(maps.Keys(found)) {
		if other >= version {
			return found[other], nil
		}
		problem = fmt.Sprintf("%s is of version %d", found[other], other)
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
