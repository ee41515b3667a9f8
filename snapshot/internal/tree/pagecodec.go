package tree

import (
	"encoding/binary"
	"path"
)

// A page is read many times and never outlives the process. So it has a layout of its own, which is
// ten times as quick as a manifest's, and also has what an entry knows only in memory.

const (
	pageForeign = 1 << iota
	pageHashed
	pageTorn
	pageBusy
	pageShared
	pageUnusual // The rest of the change is an unusualChange, in CBOR.
)

type unusualChange struct {
	_          struct{} `cbor:",toarray"`
	Content    Content
	Rare       *Rare
	Companions *Companions
}

// encodePage takes a head and the changes after it.
func encodePage(changes []Change) []byte {
	const usualSize = 96
	data := make([]byte, 0, usualSize*len(changes))
	dir, _ := path.Split(changes[0].Path)
	previous := ""
	for _, change := range changes[1:] {
		name, common := change.Path[len(dir):], 0
		for common < min(len(name), len(previous)) && name[common] == previous[common] {
			common++
		}
		data = append(appendNumbers(data, int64(common), int64(len(name)-common)), name[common:]...)
		data, previous = appendEntry(data, change.only(), change.Companions), name
	}
	return data
}

func appendNumbers(data []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		data = binary.AppendVarint(data, number)
	}
	return data
}

func appendEntry(data []byte, e *Entry, companions *Companions) []byte {
	unusual := e.Rare != nil || e.Content.Sparse != nil || companions != nil
	var flags int64
	for bit, set := range [...]bool{e.Foreign, e.Hashed, e.Torn, e.Busy, e.Shared != nil, unusual} {
		if set {
			flags |= 1 << bit
		}
	}
	data = appendNumbers(data, flags, int64(e.Mode), int64(e.UID), int64(e.GID), int64(e.Seen.Inode), e.Mtime.Sec, e.Mtime.Nsec,
		e.Atime.Sec-e.Mtime.Sec, e.Atime.Nsec-e.Mtime.Nsec, e.Seen.Ctime.Sec-e.Mtime.Sec, e.Seen.Ctime.Nsec-e.Mtime.Nsec)
	if e.Shared != nil {
		data = appendNumbers(data, int64(e.Shared.Device), int64(e.Shared.Number), int64(e.Shared.Links))
	}
	if unusual {
		rest, err := Encoding.Marshal(unusualChange{Content: e.Content, Rare: e.Rare, Companions: companions})
		if err != nil {
			panic(err) // Every value of these types has an encoding.
		}
		return append(appendNumbers(data, int64(len(rest))), rest...)
	}
	data = appendNumbers(data, e.Content.Size, int64(len(e.Content.Chunks)))
	for _, chunk := range e.Content.Chunks {
		data = append(appendNumbers(data, chunk.Offset), chunk.ID[:]...)
	}
	return data
}

// decodePage returns the head c and the changes after it. The data has passed its checksum.
func (c Change) decodePage(data []byte) []Change {
	changes := make([]Change, 1+c.Rest.count)
	changes[0] = c
	changes[0].Rest = nil
	dir, _ := path.Split(c.Path)
	r, name := pageReader{data}, []byte(dir)
	for i := 1; i < len(changes); i++ {
		common := len(dir) + int(r.number())
		name = append(name[:common], r.bytes(int(r.number()))...)
		change := &changes[i]
		if change.Path = string(name); c.After == nil {
			change.Before, change.Companions = r.entry()
		} else {
			change.After, change.Companions = r.entry()
		}
	}
	return changes
}

type pageReader struct{ rest []byte }

func (r *pageReader) number() int64 {
	number, size := binary.Varint(r.rest)
	r.rest = r.rest[size:]
	return number
}

func (r *pageReader) bytes(count int) (data []byte) {
	data, r.rest = r.rest[:count], r.rest[count:]
	return data
}

func (r *pageReader) time(base Time) Time {
	return Time{Sec: base.Sec + r.number(), Nsec: base.Nsec + r.number()}
}

func (r *pageReader) entry() (*Entry, *Companions) {
	flags := r.number()
	e := &Entry{Foreign: flags&pageForeign != 0, Hashed: flags&pageHashed != 0, Torn: flags&pageTorn != 0, Busy: flags&pageBusy != 0}
	e.Mode, e.UID, e.GID, e.Seen.Inode = uint32(r.number()), uint32(r.number()), uint32(r.number()), uint64(r.number())
	e.Mtime = r.time(Time{})
	e.Atime, e.Seen.Ctime = r.time(e.Mtime), r.time(e.Mtime)
	if flags&pageShared != 0 {
		e.Shared = &Inode{Device: uint64(r.number()), Number: uint64(r.number()), Links: uint64(r.number())}
	}
	if flags&pageUnusual != 0 {
		var rest unusualChange
		if err := Decoding.Unmarshal(r.bytes(int(r.number())), &rest); err != nil {
			panic(err) // This process has encoded it.
		}
		e.Content, e.Rare = rest.Content, rest.Rare
		return e, rest.Companions
	}
	e.Content.Size = r.number()
	if count := r.number(); count > 0 {
		e.Content.Chunks = make([]Chunk, count)
	}
	for i := range e.Content.Chunks {
		chunk := &e.Content.Chunks[i]
		chunk.Offset = r.number()
		copy(chunk.ID[:], r.bytes(len(chunk.ID)))
	}
	return e, nil
}
