package databases

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dbimage"
)

// Each database has up to two files: its latest image, and the commands that are connected, with what is yet to be recorded of them.
const (
	imageSuffix  = ".image"
	visitsSuffix = ".visits"
)

type saved struct {
	URL    string         `cbor:"1,keyasint"`
	Image  *dbimage.Image `cbor:"2,keyasint,omitempty"`
	Visits []*visit       `cbor:"3,keyasint,omitempty"`
	Seen   int64          `cbor:"4,keyasint,omitempty"`
}

// The options are constant and valid. A command's arguments need not be UTF-8.
var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode()

func (d *database) path(suffix string) string {
	return filepath.Join(d.service.Dir, fmt.Sprintf("%.16x%s", sha256.Sum256([]byte(d.key)), suffix))
}

// readSaved returns nothing for a file that is missing or damaged, since an image can be taken again.
func readSaved(name string) (file saved) {
	data, err := os.ReadFile(name)
	if err == nil {
		err = decoding.Unmarshal(data, &file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("could not read what was known of a database", "file", name, "error", err)
		return saved{}
	}
	return file
}

func (s *Service) urlsOnDisk(suffix string) (urls []string) {
	entries, _ := os.ReadDir(s.Dir) // It is missing until a database is granted.
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != suffix {
			continue
		} else if url := readSaved(filepath.Join(s.Dir, entry.Name())).URL; url != "" {
			urls = append(urls, url)
		}
	}
	return urls
}

func (d *database) load() {
	if d.loaded {
		return
	}
	latest := readSaved(d.path(imageSuffix))
	d.loaded, d.image, d.seen, d.visits = true, latest.Image, latest.Seen, readSaved(d.path(visitsSuffix)).Visits
	if d.image != nil && !d.service.Store.Databases().Has(d.image.Contents()) {
		d.image = nil
	}
	for _, v := range d.visits {
		v.spoke.Store(true)
		// A change that the image does not include yet is found again.
		had := len(v.Changes)
		v.Changes = slices.DeleteFunc(v.Changes, func(change dbimage.Change) bool { return d.image != nil && change.Seen > d.seen })
		if len(v.Changes) < had && v.Replaced != nil && v.Replaced.Seen <= d.seen {
			v.Changes = append(v.Changes, *v.Replaced)
		}
		v.Replaced = nil
	}
}

func (d *database) write(suffix string, file saved, write func(name string, data []byte) error) error {
	file.URL = d.key
	data, err := cbor.Marshal(file)
	if err = errors.Join(err, os.MkdirAll(d.service.Dir, 0o700)); err != nil {
		return err
	}
	return write(d.path(suffix), data)
}

// setImage saves the visits first, since the new image hides the changes that they have been given.
func (d *database) setImage(image *dbimage.Image) (err error) {
	d.image = image
	if slices.ContainsFunc(d.visits, func(v *visit) bool { return len(v.Changes) > 0 || v.Replaced != nil }) {
		err = d.saveVisits()
	}
	if err == nil {
		err = d.write(imageSuffix, saved{Image: image, Seen: d.seen}, safefs.WriteDurably)
	}
	d.unsaved = err != nil
	return err
}

// saveVisits is durable, since a pre-image is of no use after a power cut if nothing says whose it is.
func (d *database) saveVisits() error {
	if len(d.visits) > 0 {
		return d.write(visitsSuffix, saved{Visits: d.visits}, safefs.WriteDurably)
	} else if err := os.Remove(d.path(visitsSuffix)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *database) forget() {
	d.disconnect()
	d.image = nil
	_ = os.Remove(d.path(imageSuffix)) // One that stays is dropped when it is next read, since its rows are gone.
}
