package tree

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"clawrun/snapshot/internal/blob"
)

// Encoding and Decoding are the store's CBOR dialect, in which strings are
// bytes because names need not be UTF-8. The options are constant and valid.
var (
	Encoding, _ = cbor.EncOptions{String: cbor.StringToByteString, FieldName: cbor.FieldNameToTextString}.UserBufferEncMode()
	Decoding, _ = cbor.DecOptions{ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: math.MaxInt32}.DecMode()
)

// SaveManifest stores a change set as a CBOR sequence, chunked like a file.
func SaveManifest(blobs *blob.Store, changes []Change) (Content, error) {
	var manifest Content
	var pending bytes.Buffer
	left := Count(changes)
	for change := range All(changes) {
		if err := Encoding.MarshalToBuffer(&change, &pending); err != nil {
			return Content{}, err
		}
		for left--; pending.Len() >= blob.MaxSize || left == 0 && pending.Len() > 0; {
			piece := pending.Next(blob.MaxSize)
			id, err := blobs.Put(piece)
			if err != nil {
				return Content{}, err
			}
			manifest.Chunks = append(manifest.Chunks, Chunk{Offset: manifest.Size, ID: id})
			manifest.Size += int64(len(piece))
		}
	}
	return manifest, nil
}

// ReadManifest visits a saved change set, one change at a time.
func ReadManifest(blobs *blob.Store, manifest Content, visit func(Change)) error {
	return ScanManifest(blobs, manifest, func(change Change) bool {
		visit(change)
		return true
	})
}

// ScanManifest is ReadManifest, and stops when visit returns false.
func ScanManifest(blobs *blob.Store, manifest Content, visit func(Change) bool) error {
	return readManifest(blobs, manifest, func(change Change, _ int) bool { return visit(change) })
}

func readManifest(blobs *blob.Store, manifest Content, visit func(change Change, bytesRead int) bool) error {
	reader := manifest.Reader(blobs)
	defer reader.Close()
	for decoder := Decoding.NewDecoder(reader); ; {
		var change Change
		if err := decoder.Decode(&change); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !visit(change, decoder.NumBytesRead()) {
			return nil
		}
	}
}

// LoadManifest reads a change set back.
func LoadManifest(blobs *blob.Store, manifest Content, paging Paging) (changes []Change, err error) {
	pager := paging.NewPager()
	err = readManifest(blobs, manifest, func(change Change, bytesRead int) bool {
		if changes = append(changes, change); pager.Due(len(changes), false) {
			changes = pager.PageOut(changes, false, nil, nil)
		}
		// Growing a huge slice late would need room for it twice.
		if len(changes) == cap(changes) && len(changes) > max(4*paging.Threshold, 4096) {
			expected := int(manifest.Size * int64(len(changes)) / int64(bytesRead) * 21 / 20)
			changes = slices.Grow(changes, expected-len(changes))
		}
		return true
	})
	if err == nil && pager.Due(len(changes), true) {
		changes = pager.Finish(pager.PageOut(changes, true, nil, nil))
	}
	return changes, err
}
