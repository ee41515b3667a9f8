package chain

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"clawrun/internal/api"
	"clawrun/internal/base/sshsig"
)

// signAnything signs a header that sign would refuse.
func signAnything(t testing.TB, h header, by *Writer) []byte {
	t.Helper()
	line, err := json.Marshal(h)
	must(t, err)
	line = append(line, '\n')
	signature, err := by.signer.Sign(rand.Reader, toSign(line))
	must(t, err)
	return slices.Concat(line, wrap(by.signer.PublicKey(), signature), []byte("\n"))
}

func TestEveryKindOfKeySignsAsOpenSSHDoes(t *testing.T) {
	curve, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	primes, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	for _, key := range []crypto.Signer{curve, primes} {
		signer, err := ssh.NewSignerFromSigner(key)
		must(t, err)
		w, err := OpenWriter(t.TempDir(), "ann", signer)
		must(t, err)
		m := newMemory()
		grow(t, w, m, 1)
		wantProblems(t, check(t, Checker{Bucket: m, Signers: []byte(w.state.Key)}), "")
		armored := "-----BEGIN SSH SIGNATURE-----\n" + string(w.head.raw[len(w.head.text()):]) + "-----END SSH SIGNATURE-----\n"
		_, err = sshsig.Signed{Namespace: Namespace, Text: w.head.text(), Signature: armored}.Key()
		must(t, err)
		must(t, w.Close())
	}
}

func TestLargeInputIsSplitAndShortened(t *testing.T) {
	m, w := newMemory(), openAt(t, t.TempDir(), "ann")
	added := next(w, maxRecords+13)
	added[0].Operation.Command = strings.Repeat("\x01", maxRecordCost)
	added[1].Operation.Argv = make([]string, 20_000)
	for i := 2; i < 12; i++ {
		added[i].Operation.Command = strings.Repeat("x", maxRecordCost-4096)
	}
	must(t, w.Append(added, nil))
	send(t, w, m)
	all, err := readAll(t, m, w.device)
	must(t, err)
	if len(all) != len(added) || !all[0].Shortened || !all[1].Shortened || all[11].Operation.Command != added[11].Operation.Command || len(m.objects) != 4 {
		t.Errorf("got %d records in %d objects", len(all), len(m.objects))
	}
}

func TestADeviceCannotSignABomb(t *testing.T) {
	w := openAt(t, t.TempDir(), "eve")
	for _, line := range [][]byte{
		append(bytes.Repeat([]byte(" "), maxSegmentCost), `{"operation":{"id":"a"}}`...),
		[]byte(`{"operation":{"id":"a","changes":[` + strings.Repeat("{},", 20_000) + `{}]}}`),
		[]byte(`{"operation":{"id":"b"}}`),
	} {
		_, object, err := seal(w.header(0, ""), [][]byte{line}, []mark{{shortHash(line), "a"}}, w.signer)
		must(t, err)
		s, err := parseSegment(object, w.device)
		must(t, err)
		if _, err := s.records(); !errors.Is(err, ErrDamaged) {
			t.Errorf("%.40q gave %v", line, err)
		}
	}
}

// FuzzSegment reads its input as each kind of object, and as the body of a segment that a hostile device has signed.
func FuzzSegment(f *testing.F) {
	w := &Writer{signer: testKey(f, "ann"), name: "ann", state: state{Key: keyText(testKey(f, "ann").PublicKey())}}
	w.device = deviceID(w.state.Key, "")
	lines, marks, err := fill(append(next(w, 2), Record{Operation: api.Operation{ID: "ann0"}}))
	must(f, err)
	head, object, err := seal(w.header(0, ""), lines, marks, w.signer)
	must(f, err)
	plain := bytes.Join(lines, nil)
	for _, seed := range [][]byte{object, head.raw, plain, compress(plain), {0x30, 0x84}, {0x1f, 0x80}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if _, err := parseStamp(slices.Concat(head.raw, input), w.device, nil); !errors.Is(err, ErrDamaged) {
			t.Errorf("as a token: %v", err)
		}
		var segments []segment
		if s, err := parseSegment(input, w.device); err == nil {
			segments = append(segments, s)
		} else if !errors.Is(err, ErrDamaged) {
			t.Errorf("as a segment: %v", err)
		}
		for _, body := range [][]byte{input, compress(input)} {
			s := segment{head, marks, body}
			s.Body = digest(body)
			segments = append(segments, s)
		}
		for _, s := range segments {
			_, err := s.records()
			if got, _ := decompress(s.body, maxSegmentCost); err == nil && !bytes.Equal(got, plain) {
				t.Errorf("other records were accepted: %q", got)
			} else if problems := s.compare(); len(problems) > len(marks)+maxRecords || err == nil && len(problems) > 0 {
				t.Errorf("%d problems, with %v", len(problems), err)
			}
		}
	})
}
