package trust

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// systemBundles has the places where distributions keep their authorities in one file.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
}

// SystemBundle returns the path of the system's bundle, or "" if it has none.
func SystemBundle() string {
	for _, name := range systemBundles {
		if unix.Access(name, unix.R_OK) == nil {
			return name
		}
	}
	return ""
}

// Bundle is a list of certificates in PEM.
type Bundle struct {
	PEM string
	// Digest is short, and tells bundles apart.
	Digest string
}

func bundleOf(text string) Bundle {
	sum := sha256.Sum256([]byte(text))
	return Bundle{text, hex.EncodeToString(sum[:8])}
}

// Bundles reads files of certificates, and reads none again until it has changed. Its zero value is ready.
type Bundles struct {
	mu     sync.Mutex
	size   int
	files  map[string]bundleFile
	joined map[string]Bundle

	pool   *x509.CertPool
	pooled []Bundle
}

type bundleFile struct {
	Bundle
	device, inode uint64
	changed       unix.Timespec
}

// makeRoom forgets everything once too much is kept, since commands choose which files are named.
func (b *Bundles) makeRoom(size int) {
	const most, perEntry = 16 << 20, 256
	if b.size += size + perEntry; b.files == nil || b.size > most {
		b.size, b.files, b.joined = size, map[string]bundleFile{}, map[string]Bundle{}
	}
}

// Read returns a file's certificates, without whatever else it holds, such as a private key. The path has no symlinks.
func (b *Bundles) Read(absolute string) Bundle {
	stat, err := safefs.Lstat(absolute)
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return Bundle{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if kept, found := b.files[absolute]; found && kept.device == stat.Dev && kept.inode == stat.Ino && kept.changed == stat.Ctim {
		return kept.Bundle
	}
	bundle := readBundle(absolute)
	// A second change within one tick of the kernel's clock would leave the time as it is.
	if time.Since(time.Unix(stat.Ctim.Unix())).Abs() > 20*time.Millisecond {
		b.makeRoom(len(bundle.PEM))
		b.files[absolute] = bundleFile{bundle, stat.Dev, stat.Ino, stat.Ctim}
	}
	return bundle
}

func readBundle(absolute string) Bundle {
	const largest = 4 << 20
	file, err := safefs.OpenRegular(absolute)
	if err != nil {
		return Bundle{}
	}
	defer func() { _ = file.Close() }()
	content, _ := io.ReadAll(io.LimitReader(file, largest))
	var kept strings.Builder
	for block, rest := pem.Decode(bytes.ReplaceAll(content, []byte("\ufeff"), nil)); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			_ = pem.Encode(&kept, &pem.Block{Type: block.Type, Bytes: block.Bytes}) // A strings.Builder takes every write.
		}
	}
	if kept.Len() == 0 {
		return Bundle{}
	}
	return bundleOf(kept.String())
}

// Join returns the bundles and then an authority's certificate, as one.
func (b *Bundles) Join(parts []Bundle, authority *Authority) Bundle {
	key, texts := authority.PEM(), make([]string, 0, len(parts)+1)
	for _, part := range parts {
		key, texts = key+part.Digest, append(texts, part.PEM)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	joined, found := b.joined[key]
	if !found {
		joined = bundleOf(strings.Join(append(texts, authority.PEM()), ""))
		b.makeRoom(len(joined.PEM))
		b.joined[key] = joined
	}
	return joined
}

// Pool returns the bundles' certificates. The caller must not change it.
func (b *Bundles) Pool(parts []Bundle) *x509.CertPool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pool == nil || !slices.Equal(parts, b.pooled) {
		b.pool, b.pooled = x509.NewCertPool(), parts
		for _, part := range parts {
			b.pool.AppendCertsFromPEM([]byte(part.PEM))
		}
	}
	return b.pool
}
