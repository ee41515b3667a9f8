package spool

import (
	"iter"
	"slices"
	"strings"
)

// Sorter puts any number of names in byte order, with a bounded number in memory. A name has no NUL.
type Sorter struct {
	dir   string
	most  int
	names []string
	file  *File
	runs  [][]Piece // Each run is in order.
}

// NewSorter returns a sorter that spools to the volume of dir whenever it has most names. With 0, it never does.
func NewSorter(dir string, most int) Sorter { return Sorter{dir: dir, most: most} }

// Add takes names, in any order.
func (s *Sorter) Add(names ...string) {
	if s.names = append(s.names, names...); s.most > 0 && len(s.names) >= s.most {
		s.flush()
	}
}

func (s *Sorter) flush() {
	const namesInPiece = 256
	if s.file == nil {
		s.file = New(s.dir)
	}
	slices.Sort(s.names)
	var run []Piece
	for some := range slices.Chunk(s.names, namesInPiece) {
		run = append(run, s.file.Add([]byte(strings.Join(some, "\x00"))))
	}
	s.runs, s.names = append(s.runs, run), nil
}

// Sorted yields each name once. It can be called once, and ends after an error.
func (s *Sorter) Sorted() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		slices.Sort(s.names)
		if s.file == nil {
			for _, name := range slices.Compact(s.names) {
				if !yield(name, nil) {
					return
				}
			}
			return
		}
		defer s.file.Close()
		s.merge(yield)
	}
}

// runCursor is what is left of a run.
type runCursor struct {
	names  []string
	pieces []Piece
}

func (s *Sorter) merge(yield func(string, error) bool) {
	// The cursors stay in the order of their first names.
	var cursors []*runCursor
	insert := func(c *runCursor) error {
		if len(c.names) == 0 && len(c.pieces) > 0 {
			data := make([]byte, c.pieces[0].Size())
			if err := c.pieces[0].Read(data, 0); err != nil {
				return err
			}
			c.names, c.pieces = strings.Split(string(data), "\x00"), c.pieces[1:]
		}
		if len(c.names) > 0 {
			at, _ := slices.BinarySearchFunc(cursors, c, func(a, b *runCursor) int { return strings.Compare(a.names[0], b.names[0]) })
			cursors = slices.Insert(cursors, at, c)
		}
		return nil
	}
	err := insert(&runCursor{names: s.names})
	for i := 0; i < len(s.runs) && err == nil; i++ {
		err = insert(&runCursor{pieces: s.runs[i]})
	}
	for previous, begun := "", false; len(cursors) > 0 && err == nil; begun = true {
		c := cursors[0]
		if (!begun || c.names[0] != previous) && !yield(c.names[0], nil) {
			return
		}
		previous, c.names, cursors = c.names[0], c.names[1:], slices.Delete(cursors, 0, 1)
		err = insert(c)
	}
	if err != nil {
		yield("", err)
	}
}
