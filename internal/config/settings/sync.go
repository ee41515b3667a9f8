package settings

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

// Sync says where this machine's records go, and in what form. An empty value is one that nobody has set.
type Sync struct {
	URL          string `toml:"url"`
	Anonymize    bool   `toml:"anonymize"`
	Contents     bool   `toml:"contents"`
	Every        string `toml:"every"` // Interval reads it.
	Device       string `toml:"device"`
	Key          string `toml:"key"`
	TimestampURL string `toml:"timestamp_url"`
	Signers      string `toml:"signers"`
}

// Interval returns the time between the daemon's own syncs, or usual if none is set.
func (s Sync) Interval(usual time.Duration) time.Duration {
	var every Age
	if every.Set(s.Every) != nil {
		return usual
	}
	return time.Duration(every)
}

// Check returns the first value that cannot be used, with its key.
func (s Sync) Check() (key string, err error) {
	var every Age
	store, storeErr := url.Parse(s.URL)
	authority, authorityErr := url.Parse(s.TimestampURL)
	switch {
	case s.URL != "" && (storeErr != nil || store.Scheme != "s3" && store.Scheme != "file"):
		return "sync.url", fmt.Errorf("sync.url is %q; write it like s3://BUCKET/PREFIX or file:///DIR", s.URL)
	case s.Every != "" && (every.Set(s.Every) != nil || time.Duration(every) < time.Second):
		return "sync.every", fmt.Errorf(`sync.every is %q; use "1s" or more, like "5m"`, s.Every)
	case s.TimestampURL != "" && (authorityErr != nil || authority.Host == "" || authority.Scheme != "http" && authority.Scheme != "https"):
		return "sync.timestamp_url", fmt.Errorf("sync.timestamp_url is %q; write it like https://tsa.example.com", s.TimestampURL)
	case s.Signers != "" && !filepath.IsAbs(s.Signers) && !strings.HasPrefix(s.Signers, "~/"):
		return "sync.signers", fmt.Errorf("sync.signers is %q; give a path that starts with / or ~/", s.Signers)
	}
	return "", nil
}

// LoadSync reads the user's own [sync] from the file, which need not exist. The ceiling's is not applied.
func LoadSync(path string) (Sync, error) {
	read, err := readFile(path)
	if err != nil {
		return Sync{}, err
	}
	if _, err := read.Sync.Check(); err != nil {
		return Sync{}, fmt.Errorf("cannot use the settings in %s: %w", path, err)
	}
	return read.Sync, nil
}
