package keyboard

import (
	"slices"
	"testing"
	"time"
)

func TestMessages(t *testing.T) {
	for keys, want := range map[string][]string{
		"één\rtwo\r":                                {"één", "two"},
		"not yet":                                   nil,
		"helX\x7flo\r":                              {"hello"},
		"junk\x15keep that\x17this\r":               {"keep this"},
		"junk\x03go\r":                              {"go"},
		"push\x01never \x05 it\r":                   {"never push it"},
		"ac\x1b[Db\x1bOCd\x1b[H\x1b[3~\r":           {"bcd"},
		"do not\x1b\rpush\r":                        {"do not\npush"},
		"do not\\\rpush\r":                          {"do not\npush"},
		"do not\npush\r":                            {"do not\npush"},
		"do not\x1b[13;2u\x1b[13;2:3upush\x1b[13u":  {"do not\npush"},
		"do not\x1b[27;2;13~push\r":                 {"do not\npush"},
		"junk\x1b[117;5ugo\r":                       {"go"},
		"see \x1b[200~a\rpush\r\x1b[201~\r":         {"see a\rpush"},
		"\x1b[Apush\rnext\r":                        {"next"},
		"pu\tsh\r":                                  nil,
		"\x1b]lpush\r\x1b\\\x1b]52;c;push\a\r":      nil,
		"\x1bP1$r\apush\r\x1b\\\r":                  nil,
		"g\x1b[?1;2c\x1b[5;1R\x1b[I\x1b[<0;1;1Mo\r": {"go"},
		"g\x1b[Myeso\r":                             {"go"},
	} {
		// Where the reads are divided must not matter.
		for size := 1; size <= len(keys); size++ {
			var reader Reader
			var got []string
			for part := range slices.Chunk([]byte(keys), size) {
				got = append(got, reader.Read(part, time.Unix(1, 0)).Messages...)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%q in parts of %d: got %q, want %q", keys, size, got, want)
				break
			}
		}
	}
}

func TestEscapeIsAKeyAfterAPause(t *testing.T) {
	var reader Reader
	reader.Read([]byte("\x1b"), time.Unix(1, 0))
	if got := reader.Read([]byte("Push\r"), time.Unix(2, 0)).Messages; !slices.Equal(got, []string{"Push"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("a\x1b[3~\x1b[D\x17\x1b[200~b\x1b[201~\x1b[27;5;117~\r"))
	f.Fuzz(func(t *testing.T, keys []byte) {
		var reader Reader
		if reader.Read(keys, time.Unix(1, 0)); reader.cursor < 0 || reader.cursor > len(reader.text) {
			t.Errorf("the cursor is at %d of %d", reader.cursor, len(reader.text))
		}
	})
}
