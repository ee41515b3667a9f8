// Package pgtest starts scratch PostgreSQL servers for tests. Each listens on a loopback port of its own, and ends with its test.
package pgtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Role is a login, whose password is checked by SCRAM.
type Role struct{ Name, Password string }

// Every server has these roles. Owner is no superuser, but may create databases.
var (
	Superuser = Role{"postgres", "super-s3cret"}
	Owner     = Role{"app", "owner-s3cret"}
)

// Options say how a server differs from the quickest one.
type Options struct {
	// Fsync makes commits durable, as a benchmark needs.
	Fsync bool
	// TLS makes the server refuse TCP connections that are not encrypted.
	TLS bool
	// Parent is where the server's directory is made. It is the temporary directory by default.
	Parent string
	// Settings are further lines of configuration, such as "autovacuum=off".
	Settings []string
}

// Server is a running server. Its methods return errors, so that scripts can call them too.
type Server struct {
	Port int
	// Dir has the server's socket, and its log in server.log.
	Dir string
	// Bin has the server's programs, such as psql.
	Bin string
	// Certificate is the path of the self-signed certificate for localhost, if the server has TLS.
	Certificate string

	options Options
	process *os.Process
	ended   chan struct{}
}

// Start returns a new server, which has the database "postgres" alone. Without PostgreSQL it skips the test, or fails it in CI.
func Start(tb testing.TB, options Options) *Server {
	tb.Helper()
	s, err := New(options)
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "" {
		tb.Skip(err)
	} else if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// New is Start for a caller that has no test at hand, and calls Close itself.
func New(options Options) (_ *Server, err error) {
	s := &Server{options: options}
	if s.Bin, err = Bin(); err != nil {
		return nil, err
	} else if s.Dir, err = scratchDir(options.Parent); err != nil {
		return nil, err
	}
	if err = s.install(); err == nil {
		for range 3 { // Another process may take the free port first.
			if s.Port, err = freePort(); err == nil {
				if err = s.Resume(); err == nil {
					return s, nil
				}
			}
		}
	}
	s.Close()
	return nil, err
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// Resume starts a server again after Stop, on the same port, and waits until it answers.
func (s *Server) Resume() error {
	args := []string{"-D", s.data(), "-p", strconv.Itoa(s.Port), "-k", s.Dir, "-h", "127.0.0.1"}
	if !s.options.Fsync {
		args = append(args, "-F")
	}
	if s.options.TLS {
		args = append(args, "-l")
	}
	for _, setting := range s.options.Settings {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(filepath.Join(s.Dir, "server.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	server := asServer(s.Dir, filepath.Join(s.Bin, "postgres"), args...)
	server.Stdout, server.Stderr = log, log
	if err := errors.Join(server.Start(), log.Close()); err != nil {
		return err
	}
	ended := make(chan struct{})
	s.process, s.ended = server.Process, ended
	go func() {
		_ = server.Wait() // The log says why it ended.
		close(ended)
	}()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		select {
		case <-ended:
			deadline = time.Now()
		case <-time.After(10 * time.Millisecond):
			if _, err = s.Exec(Superuser, "postgres", "SELECT 1"); err == nil {
				return nil
			}
		}
	}
	s.Crash()
	said, _ := os.ReadFile(log.Name())
	return fmt.Errorf("the server did not start: %w\n%s", cmp.Or(err, os.ErrProcessDone), said)
}

// Stop shuts the server down in good order.
func (s *Server) Stop() { s.signal(syscall.SIGINT) }

// Crash ends the server so that it has to recover at its next start.
func (s *Server) Crash() { s.signal(syscall.SIGQUIT) }

func (s *Server) signal(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal) // It may have ended already.
		<-s.ended
		s.process = nil
	}
}

// Reinitialise replaces the server by a new one on the same port.
func (s *Server) Reinitialise() error {
	s.Crash()
	if err := os.RemoveAll(s.data()); err != nil {
		return err
	} else if err := s.install(); err != nil {
		return err
	}
	return s.Resume()
}

// Close ends the server and removes its directory.
func (s *Server) Close() {
	s.Crash()
	_ = os.RemoveAll(s.Dir) // What is left is in a temporary directory.
}

// URL returns the address of a database, with the role's password in it.
func (s *Server) URL(role Role, database string) string {
	address := url.URL{Scheme: "postgres", User: url.UserPassword(role.Name, role.Password), Host: net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port)), Path: "/" + database}
	return address.String()
}

// Connect opens a connection, which the caller closes.
func (s *Server) Connect(role Role, database string) (*pgconn.PgConn, error) {
	return pgconn.Connect(context.Background(), s.URL(role, database)+"?sslmode=prefer&connect_timeout=20&client_encoding=UTF8")
}

// Exec runs each text on one new connection, and returns the rows of the last statement. NULL reads as "".
func (s *Server) Exec(role Role, database string, texts ...string) (rows [][]string, err error) {
	ctx := context.Background()
	conn, err := s.Connect(role, database)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	var results []*pgconn.Result
	for _, text := range texts {
		if results, err = conn.Exec(ctx, text).ReadAll(); err != nil {
			return nil, err
		}
	}
	if len(results) == 0 {
		return nil, nil
	}
	for _, values := range results[len(results)-1].Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Command returns one of the server's client programs, such as psql or pg_dump, set to log in to a database.
func (s *Server) Command(role Role, database, program string, args ...string) *exec.Cmd {
	client := exec.Command(filepath.Join(s.Bin, program), args...)
	client.Env = []string{"PGHOST=127.0.0.1", "PGPORT=" + strconv.Itoa(s.Port), "PGUSER=" + role.Name, "PGPASSWORD=" + role.Password, "PGDATABASE=" + database, "HOME=" + s.Dir}
	return client
}
