package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The user's number is one that common bases leave free.
const (
	userID    = 10001
	user      = "10001:10001"
	home      = "/home/agent"
	state     = "/var/lib/clawrun"
	workspace = "/work"
	binDir    = "/usr/local/bin"
)

var accounts = map[string]string{
	"/etc/passwd": "agent:x:" + user + "::" + home + ":/bin/bash\n",
	"/etc/group":  "agent:x:10001:\n",
}

// extend adds the programs and an ordinary user to base.
func extend(base v1.Image, programs []string) (v1.Image, error) {
	files, err := readAccounts(base)
	if err != nil {
		return nil, err
	}
	packed, err := pack(files, programs)
	if err != nil {
		return nil, err
	}
	layerType := types.OCILayer
	if baseType, _ := base.MediaType(); baseType == types.DockerManifestSchema2 {
		layerType = types.DockerLayer
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil },
		tarball.WithMediaType(layerType), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return nil, err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	file = file.DeepCopy()
	file.OS, file.Architecture = "linux", runtime.GOARCH
	configure(&file.Config, path.Base(programs[0]))
	return mutate.ConfigFile(image, file)
}

func configure(config *v1.Config, entrypoint string) {
	config.User, config.WorkingDir = user, workspace
	config.Entrypoint, config.Cmd = []string{binDir + "/" + entrypoint}, nil
	sets := func(name string) func(string) bool {
		return func(variable string) bool { return strings.HasPrefix(variable, name+"=") }
	}
	if !slices.ContainsFunc(config.Env, sets("PATH")) {
		config.Env = append(config.Env, "PATH="+binDir+":/usr/bin:/bin")
	}
	config.Env = slices.DeleteFunc(slices.DeleteFunc(config.Env, sets("HOME")), sets("CLAWRUN_HOME"))
	config.Env = append(config.Env, "HOME="+home, "CLAWRUN_HOME="+state+"/state")
}

// readAccounts returns the base's own lists of users and groups.
func readAccounts(base v1.Image) (map[string]string, error) {
	root := mutate.Extract(base)
	defer func() { _ = root.Close() }()
	files := map[string]string{}
	for archive := tar.NewReader(root); len(files) < len(accounts); {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, errors.New("the base lacks /etc/passwd or /etc/group; use the root of a Linux distribution, with bash")
		}
		if err != nil {
			return nil, err
		}
		if name := path.Clean("/" + header.Name); accounts[name] != "" {
			text, err := io.ReadAll(archive)
			if err != nil {
				return nil, err
			}
			files[name] = string(text)
		}
	}
	return files, nil
}

// pack gives every entry the same time, so the same programs make the same layer.
func pack(files map[string]string, programs []string) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	var failures []error
	add := func(name string, mode int64, content []byte) {
		failures = append(failures, archive.WriteHeader(&tar.Header{Name: name[1:], Mode: mode, Size: int64(len(content))}))
		_, err := archive.Write(content)
		failures = append(failures, err)
	}
	for _, name := range []string{"/etc/group", "/etc/passwd"} {
		text := strings.TrimRight(files[name], "\n") + "\n"
		if !strings.Contains(text, accounts[name]) {
			text += accounts[name]
		}
		add(name, 0o644, []byte(text))
	}
	for _, dir := range []string{home, state, workspace} {
		failures = append(failures, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir[1:] + "/", Mode: 0o755, Uid: userID, Gid: userID}))
	}
	for _, program := range programs {
		content, err := os.ReadFile(program)
		if err != nil {
			return nil, err
		}
		add(binDir+"/"+path.Base(program), 0o755, content)
	}
	err := errors.Join(append(failures, archive.Close())...)
	return packed.Bytes(), err
}
