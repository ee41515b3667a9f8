package intercept

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestEncodedValuesAreMasked(t *testing.T) {
	m := newMasker(map[string]string{realKey: standIn})
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for _, user := range []string{"", ":", "a:", "ab:"} {
			encoded := encoding.EncodeToString([]byte(user + realKey + "!"))
			decoded, err := encoding.DecodeString(m.text(encoded))
			must(t, err)
			// The first and last characters share their bits with their neighbours.
			equal(t, string(decoded[len(user)+1:len(decoded)-2]), masked[1:len(masked)-1])
			equal(t, m.text(url.QueryEscape(encoded)) == url.QueryEscape(encoded), false)
		}
	}
	quoted, err := json.Marshal(realKey)
	must(t, err)
	for _, text := range []string{url.QueryEscape(realKey), url.PathEscape(realKey), strings.Trim(string(quoted), `"`), strings.ReplaceAll(realKey, "/", `\/`)} {
		equal(t, m.text(text), fit(standIn, len(text)))
	}
}

// chunkReader gives its text in pieces of random lengths, some of them empty.
type chunkReader struct {
	text   string
	random *rand.Rand
}

func (r *chunkReader) Read(p []byte) (int, error) {
	n := copy(p, r.text[:min(len(r.text), r.random.IntN(1<<r.random.IntN(10)+1))])
	if r.text = r.text[n:]; r.text == "" && r.random.IntN(2) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func TestAnyChunkingGivesWhatAPlainReplacementDoes(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		// Few letters make for values that overlap themselves and each other.
		letters := []string{"ab", "ab/+\"", "abcdefghijklmnopqrstuvwxyz0123456789"}[seed%3]
		word := func(length int) string {
			text := make([]byte, length)
			for i := range text {
				text[i] = letters[random.IntN(len(letters))]
			}
			return string(text)
		}
		first := word(gramSize + random.IntN(60))
		m := newMasker(map[string]string{first: standIn, first + word(3): standIn, word(gramSize + random.IntN(200)): standIn})
		masks := map[string]string{}
		for _, p := range m.patterns {
			masks[string(p.text)] = string(p.mask)
		}
		texts := slices.Sorted(maps.Keys(masks))
		slices.Reverse(texts) // A replacer prefers the earlier of two texts, and this puts a text before its prefixes.
		var pairs []string
		for _, text := range texts {
			pairs = append(pairs, text, masks[text])
		}
		var input strings.Builder
		for range 20 {
			form := texts[random.IntN(len(texts))]
			input.WriteString([]string{form, form[:random.IntN(len(form))], word(random.IntN(300))}[random.IntN(3)])
		}

		reader := &maskingReader{masker: m, source: &chunkReader{input.String(), random}}
		var got []byte
		for err := error(nil); err == nil; {
			buffer := make([]byte, 1+random.IntN(2*m.longest))
			var n int
			n, err = reader.Read(buffer)
			got = append(got, buffer[:n]...)
			held := string(reader.held)
			if !slices.ContainsFunc(texts, func(text string) bool { return len(text) > len(held) && strings.HasPrefix(text, held) }) {
				t.Fatalf("seed %d: %q is held, and starts no form", seed, held)
			}
		}
		if want := strings.NewReplacer(pairs...).Replace(input.String()); string(got) != want || len(got) != input.Len() {
			t.Fatalf("seed %d:\n got %q\nwant %q", seed, got, want)
		}
	}
}
