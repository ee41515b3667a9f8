package pgtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ErrNotInstalled means that this machine has no server to start.
var ErrNotInstalled = errors.New("PostgreSQL's server is not installed; install the package postgresql")

// serverID is the user nobody, who runs the server when the test is root, which PostgreSQL refuses to be.
const serverID = 65534

// Bin returns the directory of the newest server's programs, or the one that PGTEST_BIN names.
func Bin() (string, error) {
	if dir := os.Getenv("PGTEST_BIN"); dir != "" {
		return dir, nil
	}
	for _, pattern := range []string{"/usr/lib/postgresql/[1-9][0-9]/bin/initdb", "/usr/pgsql-[1-9][0-9]/bin/initdb", "/usr/bin/initdb"} {
		if found, _ := filepath.Glob(pattern); found != nil {
			return filepath.Dir(found[len(found)-1]), nil
		}
	}
	return "", ErrNotInstalled
}

func asServer(dir, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Env = dir, []string{"PATH=/usr/bin:/bin"}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: serverID, Gid: serverID}
	}
	return command
}

func giveToServer(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, serverID, serverID)
}

func scratchDir(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "pgtest")
	if err != nil {
		return "", err
	}
	return dir, errors.Join(os.Chmod(dir, 0o755), giveToServer(dir))
}

// file is a part of a data directory.
type file struct {
	path    string
	isDir   bool
	content []byte
}

// template is a new data directory. It is kept in memory, since nothing would remove it from the disk when the tests end.
var template = sync.OnceValues(func() (files []file, err error) {
	bin, err := Bin()
	if err != nil {
		return nil, err
	}
	dir, err := scratchDir("")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	data := filepath.Join(dir, "data")
	roles := asServer(dir, filepath.Join(bin, "postgres"), "--single", "-F", "-D", data, "-c", "exit_on_error=on", "-c", "password_encryption=scram-sha-256", "postgres")
	roles.Stdin = strings.NewReader(fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'; CREATE ROLE %s LOGIN CREATEDB PASSWORD '%s'\n", Superuser.Name, Superuser.Password, Owner.Name, Owner.Password))
	initdb := asServer(dir, filepath.Join(bin, "initdb"), "-D", data, "-U", Superuser.Name, "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
	for _, step := range []*exec.Cmd{initdb, roles} {
		if _, err := user.LookupId(strconv.Itoa(os.Geteuid())); err != nil { // Both insist on a user with a name.
			step.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
			step.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: serverID, HostID: os.Geteuid(), Size: 1}}
			step.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: serverID, HostID: os.Getegid(), Size: 1}}
		}
		if said, err := step.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", step.Path, err, said)
		}
	}
	err = fs.WalkDir(os.DirFS(data), ".", func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(filepath.Join(data, path))
		}
		files = append(files, file{path, err == nil && entry.IsDir(), content})
		return err
	})
	return files, err
})

func (s *Server) data() string { return filepath.Join(s.Dir, "data") }

// install writes the server's data directory.
func (s *Server) install() error {
	files, err := template()
	if err != nil {
		return err
	}
	kind, own := "host", []file(nil)
	if s.options.TLS {
		if own, err = selfSigned(); err != nil {
			return err
		}
		kind, s.Certificate = "hostssl", filepath.Join(s.Dir, "server.crt")
		if err := os.WriteFile(s.Certificate, own[0].content, 0o644); err != nil {
			return err
		}
	}
	own = append(own, file{path: "pg_hba.conf", content: []byte("local all all scram-sha-256\n" + kind + " all all 127.0.0.1/32 scram-sha-256\n")})
	for _, f := range append(files[:len(files):len(files)], own...) {
		path := filepath.Join(s.data(), f.path)
		if f.isDir {
			err = os.Mkdir(path, 0o700)
		} else {
			err = os.WriteFile(path, f.content, 0o600)
		}
		if err := errors.Join(err, giveToServer(path)); err != nil {
			return err
		}
	}
	return nil
}

// selfSigned returns a certificate for localhost, and its key.
func selfSigned() ([]file, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	fields := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IsCA: true, BasicConstraintsValid: true,
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	fields.Subject.CommonName = "localhost"
	certificate, err := x509.CreateCertificate(rand.Reader, fields, fields, &key.PublicKey, key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return []file{
		{path: "server.crt", content: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})},
		{path: "server.key", content: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})},
	}, err
}
