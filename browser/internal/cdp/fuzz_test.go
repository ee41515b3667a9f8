package cdp

import (
	"io"
	"strings"
	"testing"
)

func FuzzServe(f *testing.F) {
	f.Add(`{"method":"Fetch.requestPaused","params":{}}` + "\x00" + `{"id":1,"error":{"message":"no"}}` + "\x00{")
	f.Fuzz(func(t *testing.T, sent string) {
		events := 0
		if New(io.Discard).Serve(strings.NewReader(sent), func(Message) { events++ }); events > strings.Count(sent, "\x00") {
			t.Fatal("an unfinished message was passed on")
		}
	})
}
