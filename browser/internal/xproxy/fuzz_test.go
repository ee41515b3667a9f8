package xproxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"testing"
)

func FuzzServerMessages(f *testing.F) {
	setup := append([]byte{1, 0, 11, 0, 0, 0, 8, 0}, bytes.Repeat([]byte{8}, 32)...)
	f.Add(append(append(setup, 34), make([]byte, 31)...))
	f.Add(append(append(setup, 1, 0, 0, 0, 1), make([]byte, 31)...))
	f.Fuzz(func(t *testing.T, sent []byte) {
		for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			passed, _ := io.ReadAll(&wholeKeyboard{messages: bufio.NewReader(bytes.NewReader(sent)), order: order})
			for i := range passed {
				// Only bytes 5 and 6 of a notice of a changed mapping may differ.
				if passed[i] != sent[i] && (i < 6 || sent[i-5] != 34 && sent[i-6] != 34) {
					t.Fatalf("byte %d was changed", i)
				}
			}
		}
	})
}

func FuzzClientGreeting(f *testing.F) {
	f.Add([]byte("l\x00\x0b\x00\x00\x00\x01\x00\x02\x00\x00\x00a\x00\x00\x00bc\x00\x00"))
	f.Add([]byte("B\x00\x00\x0b\x00\x00\xff\xff\xff\xff\x00\x00"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		// With no display, nothing is dialled.
		if _, err := new(Proxy).Connect(bytes.NewReader(sent)); err == nil {
			t.Fatal("it connected")
		}
	})
}
