package intercept

import (
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
)

func noise(length int) []byte {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// compare fetches a body of count blocks on a kept connection, straight from the server and through a Server.
func compare(b *testing.B, block []byte, count int, sized bool) {
	b.Helper()
	for _, p := range []protocol{http1, http2} {
		l := newLab(b, p, func(w http.ResponseWriter, _ *http.Request) {
			if sized {
				w.Header().Set("Content-Length", strconv.Itoa(count*len(block)))
			}
			for range count {
				_, _ = w.Write(block)
			}
		})
		for i, client := range []*http.Transport{l.untouched, l.client} {
			b.Run(p.name+[]string{"/untouched", "/opened"}[i], func(b *testing.B) {
				request := l.request(b, http.MethodGet, "/", nil, "Authorization", "Bearer "+standIn)
				b.SetBytes(int64(count * len(block)))
				b.ReportAllocs()
				for b.Loop() {
					response, err := client.RoundTrip(request)
					must(b, err)
					n, err := io.Copy(io.Discard, response.Body)
					must(b, err)
					must(b, response.Body.Close())
					equal(b, int(n), count*len(block))
				}
			})
		}
	}
}

func BenchmarkRequest(b *testing.B)  { compare(b, noise(200), 1, true) }
func BenchmarkDownload(b *testing.B) { compare(b, noise(1<<20), 64, true) }
func BenchmarkChunked(b *testing.B)  { compare(b, noise(1<<20), 64, false) }

func BenchmarkMask(b *testing.B) {
	m, data := newMasker(map[string]string{realKey: standIn}), noise(16<<10)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		m.apply(data, false)
	}
}
