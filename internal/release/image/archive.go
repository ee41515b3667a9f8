package main

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// openBase reads an OCI image archive, by way of dir, or makes an image of a root filesystem.
func openBase(file, dir string) (v1.Image, error) {
	if err := unpackLayout(file, dir); err != nil {
		return nil, err
	}
	if _, err := os.Stat(dir + "/oci-layout"); err == nil {
		return imageForThisMachine(dir)
	}
	layer, err := tarball.LayerFromFile(file, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	blank := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	return mutate.AppendLayers(blank, layer)
}

func imageForThisMachine(dir string) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	for {
		manifests, err := partial.Manifests(index)
		if err != nil {
			return nil, err
		}
		index = nil
		for _, manifest := range manifests {
			switch manifest := manifest.(type) {
			case v1.ImageIndex:
				index = manifest
			case v1.Image:
				if config, err := manifest.ConfigFile(); err == nil && config.Architecture == runtime.GOARCH {
					return manifest, nil
				}
			}
		}
		if index == nil {
			return nil, errors.New("it has no image for " + runtime.GOARCH)
		}
	}
}

// unpackLayout copies to dir those files of a tar file that belong to an OCI layout.
func unpackLayout(file, dir string) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	for archive := tar.NewReader(in); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name := path.Clean("/" + header.Name)
		if header.Typeflag != tar.TypeReg || name != "/oci-layout" && name != "/index.json" && !strings.HasPrefix(name, "/blobs/") {
			continue
		}
		if err := os.MkdirAll(dir+path.Dir(name), 0o700); err != nil {
			return err
		}
		out, err := os.Create(dir + name)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, archive)
		if err := errors.Join(err, out.Close()); err != nil {
			return err
		}
	}
}

// writeArchive lays the image out in dir, and packs that.
func writeArchive(image v1.Image, name, file, dir string) error {
	index, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name}
	if err := index.AppendImage(image, layout.WithAnnotations(names), layout.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH})); err != nil {
		return err
	}
	out, err := os.Create(file + ".new")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(out.Name()) }()
	archive := tar.NewWriter(out)
	if err := errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), out.Close()); err != nil {
		return err
	}
	return os.Rename(out.Name(), file)
}
