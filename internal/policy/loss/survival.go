package effects

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"hash/maphash"
	"io"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"clawrun/snapshot"
)

const largestRead = 4 << 20

func isFile(v snapshot.Version) bool { return v.Mode()&unix.S_IFMT == unix.S_IFREG }

func isDir(v snapshot.Version) bool { return v.Mode()&unix.S_IFMT == unix.S_IFDIR }

func isLink(v snapshot.Version) bool { return v.Mode()&unix.S_IFMT == unix.S_IFLNK }

// whole returns all of a content, unless it is large or cannot be read.
func whole(content snapshot.Content) (data []byte, read bool) {
	var text bytes.Buffer
	if content.Size() > largestRead || content.Copy(&text) != nil {
		return nil, false
	}
	return text.Bytes(), true
}

func same(content snapshot.Content, saved snapshot.Version) bool {
	if version, isSaved := content.(snapshot.Version); isSaved {
		return version.Same(saved)
	}
	one, other := sha256.New(), sha256.New()
	return isFile(saved) && content.Size() == saved.Size() && content.Copy(one) == nil && saved.Copy(other) == nil && bytes.Equal(one.Sum(nil), other.Sum(nil))
}

// head keeps the start of what is written to it.
type head struct {
	kept []byte
	most int
}

func (h *head) Write(data []byte) (int, error) {
	if h.kept = append(h.kept, data[:min(len(data), h.most-len(h.kept))]...); len(h.kept) == h.most {
		return 0, errors.New("enough")
	}
	return len(data), nil
}

func start(content snapshot.Content, most int) []byte {
	h := &head{most: most}
	_ = content.Copy(h) // what cannot be read counts as gone
	return h.kept
}

func isProgram(content snapshot.Content) bool { return string(start(content, 4)) == "\x7fELF" }

var wordSeed = maphash.MakeSeed()

// eachWord takes a Han character for a word.
func eachWord(text []byte, visit func(hash uint64)) {
	for from, at := 0, 0; at <= len(text); {
		r, size := utf8.DecodeRune(text[at:])
		if alone := r > unicode.MaxLatin1 && unicode.Is(unicode.Han, r); alone || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			if at > from {
				visit(maphash.Bytes(wordSeed, text[from:at]))
			}
			if from = at + max(size, 1); alone {
				visit(uint64(r))
			}
		}
		at += max(size, 1)
	}
}

// survival says how much of a file lives on in others. It goes by words, so that reformatting and reordering lose nothing.
type survival struct {
	words, lost int
	binary      bool
	wiped       bool // it had something, and nothing is left
}

func survive(old snapshot.Content, heirs ...snapshot.Content) (s survival) {
	counts, text, size := map[uint64]int{}, start(old, largestRead), int64(0)
	eachWord(text, func(word uint64) { counts[word]++; s.words++ })
	s.lost, s.binary = s.words, bytes.IndexByte(text, 0) >= 0
	for _, heir := range heirs {
		size += heir.Size()
		eachWord(start(heir, largestRead+largestRead/4), func(word uint64) {
			if counts[word] > 0 {
				counts[word]--
				s.lost--
			}
		})
	}
	s.wiped = size == 0 && old.Size() > 0 || size < old.Size()/2 && (s.binary || old.Size() > largestRead)
	return s
}

// mostlyLost is stricter with data, which ordinary work does not edit.
func (s survival) mostlyLost() bool {
	const fewest = 3
	return s.wiped || s.lost >= fewest && (2*s.lost > s.words || s.binary && 10*s.lost > s.words)
}

// diskFile is the content at an absolute path.
type diskFile struct {
	name string
	size int64
}

func (f diskFile) Size() int64 { return f.size }

func (f diskFile) Copy(w io.Writer) error {
	file, err := openRegular(f.name)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return errors.Join(err, file.Close())
}
