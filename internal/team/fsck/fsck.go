// Package fsck serves `clawrun fsck --from`. It gathers what this machine knows and trusts, for chain's checker.
package fsck

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/config/statedir"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/team/bucket"
	"clawrun/internal/team/chain"
	"clawrun/internal/team/fleet"
)

const maxFile = 16 << 20

// Run checks the record at a URL.
func Run(ctx context.Context, home statedir.Dir, options api.CheckTeam) (_ api.TeamChecked, err error) {
	checker := chain.Checker{URL: options.URL, Device: options.Device}
	if checker.Bucket, err = bucket.Open(options.URL, os.Getenv); err != nil {
		return api.TeamChecked{}, api.Fail(api.Misused, "%v", err)
	}
	if checker.Authorities, err = authorities(options.TimestampCA); err != nil {
		return api.TeamChecked{}, api.Fail(api.Misused, "--timestamp-ca: %v", err)
	}
	if checker.Signers, err = signers(home); err != nil {
		return api.TeamChecked{}, err
	}
	if home, err = home.Prepare(); err != nil {
		return api.TeamChecked{}, err
	}
	checker.Dir = filepath.Dir(home.Chains())
	writers, err := os.ReadDir(home.Chains())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return api.TeamChecked{}, err
	}
	for _, writer := range writers {
		if writer.IsDir() {
			checker.Writers = append(checker.Writers, filepath.Join(home.Chains(), writer.Name()))
		}
	}
	checker.Cached, checker.Cache = fleet.CachedHeads(home, options.URL)
	return checker.Check(ctx)
}

func authorities(name string) (*x509.CertPool, error) {
	if name == "" {
		return nil, nil
	}
	content, err := read(name)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if certificate, err := x509.ParseCertificate(content); err == nil {
		pool.AddCert(certificate)
	} else if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil || !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s has no certificate; give the authority's root certificate, as PEM or DER", display.Word(name))
	}
	return pool, nil
}

// signers returns the content of sync.signers, or nil if that is not set.
func signers(home statedir.Dir) ([]byte, error) {
	settings, err := ceiling.LoadSync(home.Settings())
	if err != nil || settings.Signers == "" {
		return nil, err
	}
	name := settings.Signers
	if below, ok := strings.CutPrefix(name, "~/"); ok {
		name = filepath.Join(os.Getenv("HOME"), below)
	}
	content, err := read(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read sync.signers: %w; create the file, or correct the setting", err)
	}
	return append(content, '\n'), nil
}

func read(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(content) > maxFile {
		return nil, fmt.Errorf("%s is over %d MiB", display.Word(name), maxFile>>20)
	}
	return content, err
}
