package fleet

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"os"
	"path/filepath"

	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
	"clawrun/internal/team/chain"
)

// indexFormat changes with the layout of any file of the cache, which is then rebuilt.
const indexFormat = "fleet cache 1\n"

// device is the index's entry for one machine. It lets a query leave the machine's files unopened.
type device struct {
	ID string
	// Head is that of the last cached segment, and Announced the latest that was seen in heads/.
	// They differ if the segments between them could not be read.
	Head, Announced chain.Head
	// Version is that of the object in heads/, once all that it announces is cached.
	Version string
	// These are the bounds of its operations' times, in Unix milliseconds.
	FirstStart, LastStart, LastEnd int64
	// Held has the IDs of the operations that wait.
	Held map[string]bool `json:",omitempty"`
	// The files are valid up to these lengths. An interrupted refresh may have left more.
	RowBytes, RecordBytes int64
	RowsCRC               uint32
}

func (f *Fleet) indexFile() string { return filepath.Join(f.dir, "index") }

func indexSum(body []byte) []byte {
	sum := sha256.Sum256(body)
	return append([]byte(indexFormat), sum[:]...)
}

// readIndex returns nil if the index is missing or damaged.
func (f *Fleet) readIndex() (devices map[string]*device) {
	data, _ := os.ReadFile(f.indexFile())
	if at := len(indexFormat) + sha256.Size; len(data) <= at || !bytes.Equal(data[:at], indexSum(data[at:])) || json.Unmarshal(data[at:], &devices) != nil {
		return nil
	}
	return devices
}

// loadIndex empties the cache if it has no sound index.
func (f *Fleet) loadIndex() error {
	if f.devices = f.readIndex(); f.devices != nil {
		return nil
	}
	f.devices = map[string]*device{}
	return f.removeFiles()
}

// CachedHeads returns the latest head that was ever read of each device at a URL, and the cache's directory. It does not read the bucket.
func CachedHeads(home statedir.Dir, url string) (heads []chain.Head, dir string) {
	f := Fleet{dir: cacheDir(home, url)}
	for _, d := range f.readIndex() {
		heads = append(heads, d.Announced)
	}
	return heads, f.dir
}

func (f *Fleet) saveIndex() error {
	body, err := json.Marshal(f.devices)
	if err != nil {
		return err
	}
	return safefs.WriteDurably(f.indexFile(), append(indexSum(body), body...))
}

func (f *Fleet) removeFiles() error {
	if err := os.RemoveAll(f.dir); err != nil {
		return err
	}
	return os.Mkdir(f.dir, 0o700)
}
