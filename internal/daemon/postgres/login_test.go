package postgres

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/test/pgtest"
)

func writeFile(t *testing.T, path, text string, mode os.FileMode) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), mode)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWhereALoginIsFound(t *testing.T) {
	server, home, workspace, password := pgtest.Start(t, pgtest.Options{TLS: true, Settings: quiet}), t.TempDir(), t.TempDir(), pgtest.Owner.Password
	line := fmt.Sprintf("\uFEFFlocalhost:%d:postgres:app:%s\r\n\r\n", server.Port, password)
	service := "[dev]\r\nhost=elsewhere.invalid\r\nport=1\r\ndbname=other\r\nuser=app\r\npassword=" + password + "\r\n"
	writeFile(t, home+"/.pgpass", line, 0o600)
	writeFile(t, home+"/.pg_service.conf", service, 0o600)
	if err := os.Symlink(home+"/.pgpass", workspace+"/link"); err != nil {
		t.Fatal(err)
	}
	tcp := fmt.Sprintf("postgres://localhost:%d/postgres", server.Port)
	for _, c := range []struct {
		url  string
		env  []string
		want string
	}{
		{tcp + "?sslmode=verify-full&sslrootcert=" + server.Certificate, []string{"PGPASSWORD=" + password, "PGHOST=elsewhere.invalid", "PGOPTIONS=-c broken"}, ""},
		{tcp, []string{"HOME=" + home}, ""},
		{fmt.Sprintf("postgres://:%d/postgres?host=%s", server.Port, server.Dir), []string{"PGPASSFILE=" + home + "/.pgpass"}, ""},
		{tcp, []string{"HOME=" + home, "PGSERVICE=dev", "PGUSER=nobody", "PGPASSWORD=wrong"}, ""},
		{tcp, []string{"PGPASSWORD=wrong-s3cret"}, `refused clawrun's login (password authentication failed for user "app"`},
		{tcp, []string{"PGPASSWORD=" + password, "PGSSLMODE=disable"}, "refused clawrun's login (no pg_hba.conf entry"},
		{tcp, []string{"PGPASSWORD=" + password, "PGSSLMODE=verify-full"}, "certificate"},
		{tcp, []string{"PGPASSWORD=" + password, "PGSSLROOTCERT=root.crt"}, "not the absolute path"},
		{tcp, []string{"PGPASSFILE=" + writeFile(t, workspace+"/pass", line, 0o600)}, "commands can write there"},
		{tcp, []string{"PGPASSFILE=" + workspace + "/link"}, "commands can write there"},
		{tcp, []string{"PGPASSFILE=" + writeFile(t, home+"/open", line, 0o644)}, "chmod 600"},
		{tcp, []string{"PGSERVICE=dev", "PGSYSCONFDIR=" + home, "PGSERVICEFILE=" + writeFile(t, workspace+"/services", service, 0o600)}, "commands can write there"},
	} {
		login := databases.Login{Env: append(c.env, "PATH="+server.Bin), Account: "app", Untrusted: []string{workspace}}
		_, err := openAt(t, c.url, login, &memory{}).Capture(ctx, nil, 0)
		if said := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(said, c.want) || strings.Contains(said, "s3cret") {
			t.Errorf("with %q: got %v, want %q", c.env, err, c.want)
		}
	}
}

func TestWhichDumperIsRun(t *testing.T) {
	dir, workspace := t.TempDir(), t.TempDir()
	dumper := func(dir string, version int) string {
		return writeFile(t, dir+"/pg_dump", fmt.Sprintf("#!/bin/sh\n: >\"$0.ran\"; echo 'pg_dump (PostgreSQL) %d.1'\n", version), 0o700)
	}
	planted, old, own, exact, newer := dumper(workspace, 99), dumper(dir+"/old", 53), dumper(dir+"/own", 60), dumper(dir+"/55", 55), dumper(dir+"/57", 57)
	t.Chdir(workspace)
	login := databases.Login{Env: []string{"PATH=.::" + workspace + ":" + dir + "/old:" + dir + "/own"}, Untrusted: []string{workspace}}
	for version, want := range map[int]string{53: old, 55: exact, 56: newer, 59: own} {
		if got, err := findDumper(ctx, login, version, []string{dir + "/%d"}); got != want {
			t.Errorf("for version %d: got %q and %v, want %q", version, got, err, want)
		}
	}
	login.Env = []string{"PATH=" + workspace + ":" + filepath.Dir(old)}
	if _, err := findDumper(ctx, login, 90, nil); err == nil || !strings.Contains(err.Error(), "install pg_dump 90 or later") {
		t.Errorf("with an old one alone: %v", err)
	}
	if _, err := os.Stat(planted + ".ran"); err == nil {
		t.Error("a program in the workspace was run")
	}
}

func TestADamagedArchiveIsAnError(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.exec("CREATE TABLE t (id serial)")
	archive, err := f.server.Command(f.role, f.name, "pg_dump", "--format=custom", "--schema-only").Output()
	f.must(err)
	_, err = readArchive(archive)
	f.must(err)
	for size := range archive {
		if entries, err := readArchive(archive[:size]); err == nil {
			t.Fatalf("%d of %d bytes gave %d entries", size, len(archive), len(entries))
		}
	}
}
