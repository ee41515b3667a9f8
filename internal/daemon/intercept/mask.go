package intercept

import (
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
)

// gramSize is the number of bytes that the search samples at a time, and so the length of the shortest value.
const gramSize = 4

// masker overwrites every form of some values. Its header and text methods do nothing if it is nil.
//
// A value has up to dozens of forms, and a pass for each would be slower than TLS. So one pass looks at four bytes in every stride.
// Any occurrence covers such a sample, and the forms are compared only around a sample that one of them contains.
type masker struct {
	patterns []pattern // The longest comes first.
	longest  int
	stride   int
	grams    [1 << 16 / 64]uint64 // It is a set of hashes.
	starts   [256]bool
	folded   []string // These are the values in lower case.
}

type pattern struct{ text, mask []byte }

// newMasker takes the placeholders of one or more values, by value.
func newMasker(placeholders map[string]string) *masker {
	m := &masker{stride: math.MaxInt}
	masks := map[string]string{}
	for value, placeholder := range placeholders {
		maps.Copy(masks, forms(value, placeholder))
		m.folded = append(m.folded, strings.ToLower(value))
	}
	for text, mask := range masks {
		m.patterns = append(m.patterns, pattern{[]byte(text), []byte(mask)})
		m.longest, m.stride = max(m.longest, len(text)), min(m.stride, len(text)-gramSize+1)
		m.starts[text[0]] = true
	}
	slices.SortFunc(m.patterns, func(a, b pattern) int { return len(b.text) - len(a.text) })
	for _, p := range m.patterns {
		for i := range m.stride {
			hash := hashGram(p.text[i:])
			m.grams[hash/64] |= 1 << (hash % 64)
		}
	}
	return m
}

func hashGram(b []byte) uint32 { return binary.LittleEndian.Uint32(b) * 0x9e3779b1 >> 16 }

// apply masks data in place, and returns how much of it is settled. The rest is the start of a form,
// and must be given again with what follows it. Nothing is left if data is final.
func (m *masker) apply(data []byte, final bool) int {
	for at := 0; at < len(data); {
		at = m.skip(data, at)
		for end := min(at+m.stride, len(data)); at < end; {
			length := m.maskStart(data[at:], final)
			if length == 0 {
				return at
			}
			at += length
		}
	}
	return len(data)
}

// skip passes over the strides in which no form starts. It stops short of the end, where a form may be cut off.
func (m *masker) skip(data []byte, at int) int {
	for last := len(data) - m.stride - gramSize; at <= last; at += m.stride {
		if hash := hashGram(data[at+m.stride-1:]); m.grams[hash/64]&(1<<(hash%64)) != 0 {
			break
		}
	}
	return at
}

// maskStart masks the form that data starts with, and returns how far to move on. It returns 0 if that depends on what follows.
func (m *masker) maskStart(data []byte, final bool) int {
	if !m.starts[data[0]] {
		return 1
	}
	for _, p := range m.patterns {
		if bytes.HasPrefix(data, p.text) {
			return copy(data, p.mask)
		}
		if !final && bytes.HasPrefix(p.text, data) {
			return 0
		}
	}
	return 1
}

func (m *masker) text(text string) string {
	if m == nil {
		return text
	}
	data := []byte(text)
	m.apply(data, true)
	return string(data)
}

func (m *masker) header(header http.Header) {
	if m == nil {
		return
	}
	for name, values := range header {
		for i, value := range values {
			values[i] = m.text(value)
		}
		// A name has lost its case, which hides little.
		if m.inAnyCase(name) || name == "Trailer" && slices.ContainsFunc(values, m.inAnyCase) {
			delete(header, name)
		}
	}
}

func (m *masker) inAnyCase(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(m.folded, func(value string) bool { return strings.Contains(text, value) })
}

// maskingReader masks a stream. It holds back only an end that is the start of a form, so events pass as they come.
type maskingReader struct {
	*masker
	source io.Reader
	held   []byte
	// spare serves reads that are too small to hold a form, and ready is what is left in it.
	spare, ready []byte
	err          error
}

func (r *maskingReader) Read(p []byte) (int, error) {
	if len(r.ready) == 0 && r.err == nil {
		if len(p) > r.longest {
			n := r.fill(p)
			return n, r.err
		}
		if r.spare == nil {
			r.spare = make([]byte, r.longest+4096)
		}
		r.ready = r.spare[:r.fill(r.spare)]
	}
	if len(r.ready) == 0 {
		return 0, r.err
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

// fill reads until some bytes are settled, or the source ends. What is held when the source fails is never given out.
func (r *maskingReader) fill(buffer []byte) int {
	filled, settled := copy(buffer, r.held), 0
	for settled == 0 && r.err == nil {
		var n int
		n, r.err = r.source.Read(buffer[filled:])
		filled += n
		settled = r.apply(buffer[:filled], r.err == io.EOF) //nolint:errorlint // A reader returns io.EOF itself.
	}
	r.held = append(r.held[:0], buffer[settled:filled]...)
	return settled
}
