package loss

import (
	"bytes"
	"hash/maphash"
	"unicode"
	"unicode/utf8"

	"clawrun/internal/policy/filedata"
	"clawrun/snapshot"
)

func isProgram(content snapshot.Content) bool { return string(filedata.Start(content, 4)) == "\x7fELF" }

var wordSeed = maphash.MakeSeed()

// eachWord visits the hash of each word in a text. A Han character counts as a word.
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
	wiped       bool // wiped means that the file had content, and none of it is left.
}

func survive(old snapshot.Content, heirs ...snapshot.Content) (s survival) {
	counts, text, size := map[uint64]int{}, filedata.Start(old, filedata.LargestRead), int64(0)
	eachWord(text, func(word uint64) { counts[word]++; s.words++ })
	s.lost, s.binary = s.words, bytes.IndexByte(text, 0) >= 0
	for _, heir := range heirs {
		size += heir.Size()
		eachWord(filedata.Start(heir, filedata.LargestRead+filedata.LargestRead/4), func(word uint64) {
			if counts[word] > 0 {
				counts[word]--
				s.lost--
			}
		})
	}
	s.wiped = size == 0 && old.Size() > 0 || size < old.Size()/2 && (s.binary || old.Size() > filedata.LargestRead)
	return s
}

// mostlyLost reports whether over half of the words are gone, or over a tenth for a binary file, which people seldom edit.
func (s survival) mostlyLost() bool {
	const fewest = 3
	return s.wiped || s.lost >= fewest && (2*s.lost > s.words || s.binary && 10*s.lost > s.words)
}
