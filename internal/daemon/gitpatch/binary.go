package gitpatch

import (
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
)

// writeBinary gives both sides whole, so that the patch also applies in reverse.
func (p filePair) writeBinary(w io.Writer) error {
	before, beforeErr := p.before.objectID()
	after, afterErr := p.after.objectID()
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "%sindex %x..%x\nGIT binary patch\n", p.header(), before, after); err != nil {
		return err
	}
	if err := p.after.writeLiteral(w); err != nil {
		return err
	}
	return p.before.writeLiteral(w)
}

// objectID is git's name for the content, which git checks a binary patch against.
func (s side) objectID() ([]byte, error) {
	if s.mode == 0 {
		return make([]byte, sha1.Size), nil
	}
	hash := sha1.New()
	hash.Write(fmt.Appendf(nil, "blob %d\x00", s.size()))
	err := s.copy(hash)
	return hash.Sum(nil), err
}

func (s side) writeLiteral(w io.Writer) error {
	if _, err := fmt.Fprintf(w, "literal %d\n", s.size()); err != nil {
		return err
	}
	lines := &base85Lines{w: w}
	deflate := zlib.NewWriter(lines)
	if err := errors.Join(s.copy(deflate), deflate.Close(), lines.flush()); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

// Git's base 85 has its own alphabet, and starts each line with a letter for its length.
const (
	base85Digits  = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	lengthLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

type base85Lines struct {
	w       io.Writer
	pending [len(lengthLetters)]byte
	filled  int
}

func (l *base85Lines) Write(data []byte) (int, error) {
	for done := 0; done < len(data); {
		n := copy(l.pending[l.filled:], data[done:])
		done, l.filled = done+n, l.filled+n
		if l.filled == len(l.pending) {
			if err := l.flush(); err != nil {
				return done, err
			}
		}
	}
	return len(data), nil
}

func (l *base85Lines) flush() error {
	if l.filled == 0 {
		return nil
	}
	clear(l.pending[l.filled:])
	line := []byte{lengthLetters[l.filled-1]}
	for at := 0; at < l.filled; at += 4 {
		var group [5]byte
		for i, value := len(group)-1, binary.BigEndian.Uint32(l.pending[at:]); i >= 0; i, value = i-1, value/85 {
			group[i] = base85Digits[value%85]
		}
		line = append(line, group[:]...)
	}
	l.filled = 0
	_, err := l.w.Write(append(line, '\n'))
	return err
}
