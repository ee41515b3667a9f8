package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

func write(t *testing.T, content []byte) string {
	t.Helper()
	name := t.TempDir() + "/file"
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func rootWith(t *testing.T, files fstest.MapFS) string {
	t.Helper()
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	if err := errors.Join(archive.AddFS(files), archive.Close()); err != nil {
		t.Fatal(err)
	}
	return write(t, packed.Bytes())
}

func TestImageOnEitherBase(t *testing.T) {
	base := rootWith(t, fstest.MapFS{"etc/passwd": {Data: []byte("root:x:0:0::/root:/bin/sh")}, "etc/group": {}})
	for _, program := range []string{"on a root", "on an image"} {
		out := t.TempDir() + "/image.tar"
		if err := build(base, "localhost/test:latest", out, []string{write(t, []byte(program))}); err != nil {
			t.Fatal(err)
		}
		image, err := openBase(out, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		file, err := image.ConfigFile()
		if err != nil || file.Config.User != user || !slices.Equal(file.Config.Entrypoint, []string{"/usr/local/bin/file"}) || len(file.Config.Env) != 3 {
			t.Fatalf("%s: %+v, %v", program, file, err)
		}
		files, archive := map[string]string{}, tar.NewReader(mutate.Extract(image))
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			text, _ := io.ReadAll(archive)
			files[header.Name] = string(text)
		}
		if files["usr/local/bin/file"] != program || files["etc/passwd"] != "root:x:0:0::/root:/bin/sh\n"+accounts["/etc/passwd"] {
			t.Errorf("%s: the image holds %q", program, files)
		}
		base = out
	}
}

func TestBadBase(t *testing.T) {
	for want, base := range map[string]string{
		"neither a tar file": write(t, []byte("text")),
		"lacks /etc/passwd":  rootWith(t, fstest.MapFS{"other": {}}),
	} {
		out := t.TempDir() + "/image.tar"
		err := build(base, "localhost/test:latest", out, []string{base})
		if _, missing := os.Stat(out); err == nil || !strings.Contains(err.Error(), want) || missing == nil {
			t.Errorf("want %q and no archive, got %v and %v", want, err, missing)
		}
	}
}
