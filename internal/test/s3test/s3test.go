// Package s3test starts scratch S3 servers for tests. Each is a SeaweedFS that listens on loopback only, and ends with its test.
package s3test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Every server has this empty bucket, and checks signatures by this key.
const (
	Bucket    = "record"
	AccessKey = "scratch-access-id"
	SecretKey = "scratch-s3cret"
)

// ErrNotInstalled means that this machine has no server to start.
var ErrNotInstalled = errors.New("SeaweedFS is not installed; `make test` fetches it with micromamba")

// Server is a running server.
type Server struct {
	// Address is its host and port.
	Address string

	dir     string
	process *os.Process
	ended   chan struct{}
}

// Start returns a new server, from the checkout's .tools. Without one it skips the test, or fails it in CI.
func Start(tb testing.TB) *Server {
	tb.Helper()
	s, err := New(installed(), "")
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "" {
		tb.Skip(err)
	} else if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

func installed() string {
	for dir, _ := os.Getwd(); len(dir) > 1; dir = filepath.Dir(dir) {
		if found, _ := filepath.Glob(dir + "/.tools/seaweedfs-*/bin/weed"); found != nil {
			return found[len(found)-1]
		}
	}
	return ""
}

// New is Start for a caller that has no test at hand, and calls Close itself. The server's directory is made in parent.
func New(weed, parent string) (_ *Server, err error) {
	if _, err := os.Stat(weed); err != nil {
		return nil, ErrNotInstalled
	}
	for range 3 { // Another process may take a free port first.
		s := new(Server)
		if s.dir, err = os.MkdirTemp(parent, "s3test"); err != nil {
			return nil, err
		} else if err = s.start(weed); err == nil {
			return s, nil
		}
		s.Close()
	}
	return nil, err
}

// portFlags gives each of the server's parts free ports. The last is that of S3.
func portFlags() (flags []string, address string, err error) {
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{".port.grpc=", ".port="} {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return nil, "", err
			}
			defer func() { _ = listener.Close() }() // It stays open until then, so that the ports differ.
			flags, address = append(flags, "-"+part+flag+strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), listener.Addr().String()
		}
	}
	return flags, address, nil
}

func (s *Server) start(weed string) error {
	ports, address, err := portFlags()
	if err != nil {
		return err
	}
	s.Address = address
	log, err := os.Create(filepath.Join(s.dir, "server.log"))
	if err != nil {
		return err
	}
	server := exec.Command(weed, append([]string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.port.iceberg=0", "-s3.iam=false", "-s3.localSocket=s3.sock",
	}, ports...)...)
	server.Dir, server.Stdout, server.Stderr = s.dir, log, log
	server.Env = []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := errors.Join(server.Start(), log.Close()); err != nil {
		return err
	}
	s.process, s.ended = server.Process, make(chan struct{})
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	go func() {
		_ = server.Wait() // The log says why it ended.
		cancel()
		close(s.ended)
	}()
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return err
	}
	// The server answers before it can store anything, so only a write shows that it is ready.
	for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		_ = client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // An earlier round may have made it.
		if _, err = client.PutObject(ctx, Bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{}); err == nil {
			return client.RemoveObject(ctx, Bucket, "ready", minio.RemoveObjectOptions{})
		}
	}
	said, _ := os.ReadFile(log.Name())
	return fmt.Errorf("the server did not start: %w\n%s", errors.Join(err, ctx.Err()), said)
}

// Variables are what a client needs to reach the server.
func (s *Server) Variables() map[string]string {
	return map[string]string{"AWS_ENDPOINT_URL": "http://" + s.Address, "AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey}
}

// Close ends the server and removes its directory. It may be called again.
func (s *Server) Close() {
	if s.process != nil {
		_ = s.process.Kill() // It may have ended already.
		<-s.ended
	}
	_ = os.RemoveAll(s.dir) // What is left is in a temporary directory.
}
